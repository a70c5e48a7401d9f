"""The test runs that DeepEval saves as JSON. Each run is a candidate."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxsel.errors import InputError
from jaxsel.formats.logs.logged_scores import Logged
from jaxsel.formats.logs.tool_rows import (
    Read,
    Record,
    item_ids,
    numbered,
    reversal_note,
    text_of,
    with_duplicates_apart,
)
from jaxsel.formats.tables.files import model_names, stem

_STAMP = re.compile(r"(test_run_)?\d{8}_\d{6}(_\d+)?")
_DETAILS = {
    "expectedOutput": "expected_output",
    "expectedOutcome": "expected_outcome",
    "context": "context",
}
# These belong to a candidate, and so its lack of them must differ from another's texts.
_OWN_DETAILS = {"retrievalContext": "retrieval_context", "toolsCalled": "tools_called"}


class Run(NamedTuple):
    logged: list[Logged]  # without a model yet
    settings: dict[str, str]
    reversals: Counter[str]  # For each metric, above 0 if it is the low scores that pass.


def recognises(first: Record) -> bool:
    return not first.keys().isdisjoint(["testCases", "testRunData", "test_results"])


def parse(file: Path, first: Record) -> Run:
    run = first.get("testRunData", first)
    # What `evaluate` returns has the same fields as a saved run, in snake case.
    lists = ("testCases", "conversationalTestCases", "test_results")
    cases = [_in_camel_case(case) for key in lists for case in run.get(key) or []]
    if not cases:
        raise InputError("it holds no test cases.")
    inputs, outputs = zip(*map(_exchange, cases), strict=True)
    expected = [[case.get("expectedOutput"), case.get("context")] for case in cases]
    items = with_duplicates_apart(item_ids(list(zip(inputs, expected, strict=True))))
    logged, reversals = [], Counter[str]()
    for case, item, given, output in zip(cases, items, inputs, outputs, strict=True):
        metrics = case.get("metricsData") or case.get("metricsMetadata") or []
        names = numbered(metric.get("name") or metric["metric"] for metric in metrics)
        scores = dict(zip(names, map(_score, metrics), strict=True))
        reversals.update(dict(zip(names, map(_reversal, metrics), strict=True)))
        details = {
            heading: _lines(case.get(key)) for key, heading in (_DETAILS | _OWN_DETAILS).items()
        }
        logged.append(Logged(item, "", output, given | details, scores))
    settings = {key: text_of(value) for key, value in (run.get("hyperparameters") or {}).items()}
    return Run(logged, settings, reversals)


def combine(runs: Mapping[Path, Run]) -> Read:
    names, logged, notes = _names(runs), list[Logged](), list[str]()
    rows = [row for run in runs.values() for row in run.logged]
    used = [heading for heading in _OWN_DETAILS.values() if any(r.details[heading] for r in rows)]
    for file, run in runs.items():
        # Toxicity and a few others changed direction between versions, so each run speaks first.
        reversed_ = [
            name
            for name, own in run.reversals.items()
            if (own or sum(other.reversals[name] for other in runs.values())) > 0
        ]
        notes += map(reversal_note, reversed_)
        for row in run.logged:
            turned = {n: 1 - row.metrics[n] for n in reversed_ if row.metrics.get(n) is not None}
            details = {**row.details, **{h: row.details[h] or "none" for h in used}}
            metrics = {**row.metrics, **turned}
            logged.append(Logged(row.item, names[file], row.output, details, metrics))
    return logged, notes


def _in_camel_case(case: Record) -> Record:
    return {re.sub("_(.)", lambda found: found[1].upper(), key): case[key] for key in case}


def _exchange(case: Record) -> tuple[dict[str, str], str]:
    """What the candidate was given, and its output: in a conversation, all the turns."""
    if not case.get("turns"):
        return {"input": text_of(case["input"])}, text_of(case.get("actualOutput"))
    asked = [turn["content"] for turn in case["turns"] if turn["role"] == "user"]
    said = [f"{turn['role']}: {turn['content']}" for turn in case["turns"]]
    return {"input": _lines(case.get("scenario") or asked)}, _lines(said)


def _lines(value: Sequence[object] | None) -> str:
    return "\n\n".join(map(text_of, value)) if isinstance(value, list) else text_of(value)


def _score(metric: Record) -> float | None:
    return None if metric.get("error") or metric.get("score") is None else float(metric["score"])


def _reversal(metric: Record) -> int:
    """1 if this result shows that lower is better, -1 if higher is, and otherwise 0."""
    score, threshold, passed = _score(metric), metric.get("threshold"), metric.get("success")
    if score is None or threshold is None or passed is None or score == float(threshold):
        return 0
    return 1 if passed == (score < float(threshold)) else -1


def _names(runs: Mapping[Path, Run]) -> dict[Path, str]:
    """A file's name, or the hyperparameters that differ where the names only give the time."""
    settings = [run.settings for run in runs.values()]
    keys = dict.fromkeys(key for own in settings for key in own)
    telling = [key for key in keys if len({own.get(key) for own in settings}) > 1]
    names = [" ".join(" ".join(own.get(key, "") for key in telling).split()) for own in settings]
    are_fit = len(set(names)) == len(names) and all(0 < len(name) <= 60 for name in names)
    if are_fit and all(_STAMP.fullmatch(stem(file)) for file in runs):
        return dict(zip(runs, names, strict=True))
    return model_names(list(runs))
