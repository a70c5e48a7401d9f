"""Takes the scores of graded outputs from one of the metrics that an evaluation has logged."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxsel.errors import InputError, first_few, naming
from jaxsel.formats.build.join import Rows
from jaxsel.formats.columns import roles
from jaxsel.formats.hints import Hints
from jaxsel.formats.logs.lm_eval import ACCURACY, require_logged
from jaxsel.formats.tables.table import find_name

# The letters are Inspect's: correct, partly correct, incorrect and no answer.
_WORDS = {"C": 1, "P": 0.5, "I": 0, "N": 0, "yes": 1, "no": 0, "true": 1, "false": 0}


class Logged(NamedTuple):
    item: str
    model: str
    output: str
    details: Mapping[str, str]
    metrics: Mapping[str, Any]
    repeat: int | None = None  # from 1, if the log numbers them
    as_written: Mapping[str, str] = {}  # a table's numbers, since --id may name one such as 007


def scored_rows(tasks: Mapping[str, Sequence[Logged]], hints: Hints) -> list[Rows]:
    """The outputs of each task, with the scores of the first metric asked for that it has."""
    names = {name for logged in tasks.values() for each in logged for name in each.metrics}
    require_logged("--logged-metric", hints.logged_metric, names)
    ignored = dict.fromkeys(
        (name for name in names if find_name(name, hints.ignore)), roles.IGNORED
    )
    parts = []
    for task, logged in tasks.items():
        own = dict.fromkeys(n for each in logged for n in each.metrics if n not in ignored)
        scores = {name: [_score(each.metrics.get(name)) for each in logged] for name in own}
        judge = find_name(hints.judge_column or "", scores)
        with naming(f"the task {task}"):
            if judge:
                _require_numbers(scores, judge)
                metric, notes = _chosen_beside(judge, scores, hints.logged_metric)
            else:
                metric, notes = _chosen(scores, hints.logged_metric)
        columns = {name: field for name, field in [(metric, "scores"), (judge, "judge")] if name}
        if not columns:
            notes = [f"{task} logs no number for each output to score it."]
        parts.append(
            Rows(
                items=np.array([each.item for each in logged], object),
                models=np.array([each.model for each in logged], object),
                fields={"outputs": np.array([each.output for each in logged], object)}
                | {field: np.array(scores[name], float) for name, field in columns.items()},
                repeats=np.array([each.repeat for each in logged]) if logged[0].repeat else None,
                details={
                    heading: np.array([each.details[heading] for each in logged], object)
                    for heading in logged[0].details
                    if any(each.details[heading] for each in logged)
                },
                roles=ignored | columns,
                notes=notes,
            )
        )
    return parts


def _score(value: Any) -> float | None:
    """NaN if nothing is logged, and None for what is no number, such as the texts for BLEU."""
    if isinstance(value, str):
        value = _WORDS.get(value, _WORDS.get(value.lower(), value))
    try:
        return math.nan if value is None else float(value)
    except (TypeError, ValueError):
        return None


def _require_numbers(scores: Mapping[str, Sequence[float | None]], name: str) -> None:
    if None in scores[name]:
        raise InputError(f"{name!r} is not a number for each output, so it is no score.")


def _chosen_beside(
    judge: str, scores: Mapping[str, Sequence[float | None]], wanted: Sequence[str]
) -> tuple[str | None, list[str]]:
    """Whoever names a judge means to grade, so no other metric gives the grades unasked."""
    others = {name: values for name, values in scores.items() if name != judge}
    if any(name in others for name in wanted):
        return _chosen(others, wanted)
    note = f"If one of {first_few(list(others), 10)} holds grades, name it with --logged-metric."
    return None, [note] if others else []


def _chosen(
    scores: Mapping[str, Sequence[float | None]], wanted: Sequence[str]
) -> tuple[str | None, list[str]]:
    """The metric that gives the scores, if any can, and notes for the user."""
    usable = [name for name, values in scores.items() if None not in values]
    if named := [name for name in wanted if name in scores]:
        _require_numbers(scores, named[0])
        return named[0], []
    if len(usable) > 1 and "acc" not in usable:
        raise InputError(f"choose one of {first_few(usable, 10)} with --logged-metric.")
    metric = "acc" if "acc" in usable else next(iter(usable), None)
    if metric is None or (len(scores) == 1 and ACCURACY.fullmatch(metric)):
        return metric, []
    others = f" The logs have {first_few(list(scores), 10)}: see --logged-metric."
    note = f"The scores are those logged as {metric!r}, and higher is taken to be better."
    return metric, [note + others * (len(scores) > 1)]
