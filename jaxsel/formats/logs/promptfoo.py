"""promptfoo's results as JSON or JSON Lines. Each prompt with each provider is a candidate."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jaxsel.errors import InputError
from jaxsel.formats.logs.logged_scores import Logged
from jaxsel.formats.logs.openai_batch import unwrapped
from jaxsel.formats.logs.tool_rows import (
    FAILED,
    Read,
    Record,
    item_ids,
    numbered,
    text_of,
    with_duplicates_apart,
)
from jaxsel.formats.tables.files import json_lines, model_names

_ERROR = 2  # a failureReason
_SET_BY_A_RUN = re.compile(r"__.*|_conversation|sessionIds?")
# A test without assertions scores 1, and one whose grader failed 0. Often only the reason says so.
_UNGRADED = re.compile(
    r"No assertions$|(Moderation )?API (call )?error:|Could not extract JSON from"
    r"|llm-rubric produced malformed response|Grader response contained neither"
)
_LONGEST_NAME = 40


class Candidate(NamedTuple):
    provider: str
    prompt: str


class Result(NamedTuple):
    column: int
    candidate: Candidate
    test: tuple[Record, Any]  # as `item_ids` takes it
    variables: Record
    output: str
    metrics: Mapping[str, Any]


def recognises(first: Record) -> bool:
    keys = _summary(first).keys()
    is_summary = {"version", "results"} <= keys and not keys.isdisjoint(
        ["stats", "prompts", "table"]
    )
    is_table = isinstance(first.get("head"), Mapping) and "body" in first
    return is_summary or is_table or {"promptIdx", "testIdx", "provider"} <= first.keys()


def parse(file: Path, first: Record) -> list[Result]:
    if "promptIdx" in first:
        return list(_of_results(list(json_lines(file)), prompts=[]))
    if "head" in first:  # as the web viewer saves it
        return list(_of_table(first))
    summary = _summary(first)
    if "table" in summary:  # Up to version 2, only the table says which column a result is of.
        return list(_of_table(summary["table"]))
    return list(_of_results(summary["results"], summary.get("prompts", [])))


def combine(runs: Mapping[Path, Sequence[Result]]) -> Read:
    items = {file: _items(own) for file, own in runs.items()}
    columns = {file: _columns(own) for file, own in runs.items()}
    names = _names(list(dict.fromkeys(c for own in columns.values() for c in own.values())))
    logged = {
        file: [
            Logged(
                item,
                names[columns[file][r.column]],
                unwrapped(r.output),
                _shown(r.variables),
                r.metrics,
            )
            for item, r in zip(items[file], own, strict=True)
        ]
        for file, own in runs.items()
    }
    # A label may stay while its prompt is edited, so two runs on one test are two candidates.
    cells = Counter(cell for own in logged.values() for cell in {(r.item, r.model) for r in own})
    rerun = {model for (_, model), times in cells.items() if times > 1}
    run_names = model_names(list(runs)) if rerun else {}

    def named(row: Logged, file: Path) -> Logged:
        own = run_names[file] if len(names) == 1 else f"{run_names[file]}/{row.model}"
        return row._replace(model=own)

    return [named(r, f) if r.model in rerun else r for f, own in logged.items() for r in own], []


def candidate_of(prompt: Record) -> Candidate:
    label = prompt.get("label") or prompt.get("display") or prompt["raw"]
    return Candidate(text_of(prompt.get("provider")), text_of(label))


def metrics_of(score: Any, passed: bool, named: Record, reason: str) -> dict[str, Any]:
    return {} if _UNGRADED.match(reason) else {**named, "score": score, "pass": passed}


def without_reason(text: str, reason: str) -> str:
    """In older tables, the reason for a failure and a rule stand above the output."""
    above = f"{reason}\n---\n"
    return text.removeprefix(above) if text.startswith(above) else text.split("\n---\n", 1)[-1]


def _summary(document: Record) -> Record:
    """The first versions saved the summary alone, without the config beside it."""
    return document["results"] if isinstance(document.get("results"), Mapping) else document


def _items(results: Sequence[Result]) -> list[str]:
    """The id of each result's item."""
    ids = item_ids([result.test for result in results])
    of_column = defaultdict[int, list[str]](list)
    for item, result in zip(ids, results, strict=True):
        of_column[result.column].append(item)
    apart = {column: iter(with_duplicates_apart(own)) for column, own in of_column.items()}
    return [next(apart[result.column]) for result in results]


def _of_results(results: Sequence[Record], prompts: Sequence[Record]) -> Iterator[Result]:
    places = sorted(
        (int(r["testIdx"]), int(r["promptIdx"]), place) for place, r in enumerate(results)
    )
    if len({place[:2] for place in places}) < len(places):
        raise InputError(
            "it has two results of one prompt and provider on one test. Give each provider and "
            "each prompt a label of its own, and write each run to a new file."
        )
    for _, column, place in places:
        result = results[place]
        test, grading = result.get("testCase") or {}, result.get("gradingResult") or {}
        provider = result["provider"].get("label") or result["provider"]["id"]
        prompt = {"provider": provider, **(prompts[column] if prompts else result["prompt"])}
        output = (result.get("response") or {}).get("output")
        has_error = result.get("failureReason") == _ERROR or (result.get("error") and not grading)
        variables = result.get("vars") or test.get("vars") or {}
        yield Result(
            column,
            candidate_of(prompt),
            (_shown(test.get("vars") or variables), [test.get("description"), test.get("assert")]),
            variables,
            FAILED if has_error and not output else text_of(output),
            {} if has_error else _graded(result, result["success"]),
        )


def _of_table(table: Record) -> Iterator[Result]:
    candidates = list(map(candidate_of, table["head"]["prompts"]))
    for row in table["body"]:
        variables = dict(zip(table["head"]["vars"], row["vars"], strict=True))
        test = (_shown(variables), [row.get("description"), row.get("test", {}).get("assert")])
        for column, cell in filter(lambda pair: pair[1], enumerate(row["outputs"])):
            output, metrics = text_of(cell["text"]), _graded(cell, cell["pass"])
            if not cell["pass"]:
                grading = cell.get("gradingResult")
                output = without_reason(output, grading["reason"]) if grading else FAILED
            yield Result(column, candidates[column], test, variables, output, metrics)


def _graded(result: Record, passed: bool) -> dict[str, Any]:
    grading = result.get("gradingResult")
    if not grading or _has_grader_error(grading):
        return {}
    named = result.get("namedScores") or {}
    return metrics_of(result["score"], passed, named, text_of(grading.get("reason")))


def _has_grader_error(grading: Record) -> bool:
    parts = filter(None, grading.get("componentResults") or [])
    return (grading.get("metadata") or {}).get("graderError") or any(map(_has_grader_error, parts))


def _shown(variables: Record) -> dict[str, str]:
    return {n: text_of(value) for n, value in variables.items() if not _SET_BY_A_RUN.fullmatch(n)}


def _columns(results: Sequence[Result]) -> dict[int, Candidate]:
    """Providers that differ only in their settings have the same id, and are numbered."""
    found = dict(sorted({result.column: result.candidate for result in results}.items()))
    for prompt in {candidate.prompt for candidate in found.values()}:
        own = [column for column, candidate in found.items() if candidate.prompt == prompt]
        providers = numbered(found[column].provider for column in own)
        found |= {column: Candidate(p, prompt) for column, p in zip(own, providers, strict=True)}
    return found


def _names(candidates: Sequence[Candidate]) -> dict[Candidate, str]:
    """The prompt or the provider alone if that tells the candidates apart, and otherwise both."""
    short = _shortened(list(dict.fromkeys(candidate.prompt for candidate in candidates)))
    prompts, providers = [short[c.prompt] for c in candidates], [c.provider for c in candidates]
    both = numbered(f"{a}/{b}".strip("/") for a, b in zip(providers, prompts, strict=True))
    alone = [own for own in (prompts, providers) if 1 < len(set(own) - {""}) == len(candidates)]
    return dict(
        zip(candidates, min([*alone, both], key=lambda own: len("".join(own))), strict=True)
    )


def _shortened(labels: Sequence[str]) -> dict[str, str]:
    """A prompt without a label goes by its whole text, after the name of any file."""
    lines = [" ".join(label.replace(",", " ").split()) for label in labels]  # --models takes commas
    words = [line.split() for line in lines]
    is_shared = (len(set(column)) == 1 for column in zip(*words, strict=False))
    num_shared = sum(itertools.takewhile(bool, is_shared))
    for names in (
        [re.sub(r"^(\S+\.\w+): .*", r"\1", line) for line in lines],
        lines,
        [" ".join(own[num_shared:]) for own in words],
    ):
        cut = [name[:_LONGEST_NAME].strip() for name in names]
        if len(set(cut) - {""}) == len(labels):
            return dict(zip(labels, cut, strict=True))
    return {label: f"prompt {number}" for number, label in enumerate(labels, 1)}
