"""The files that lm-evaluation-harness writes with --log_samples.

The logged metric says which model is right on each document. A model's prediction is the choice or
text that it gave, wherever one label for each document reproduces that metric. In any other task
the prediction is "right" or "wrong", and the label is always "right".
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from jaxsel.data.collection import Collection
from jaxsel.data.pool import MISSING
from jaxsel.errors import InputError, first_few, naming
from jaxsel.formats.build.join import Join, Rows
from jaxsel.formats.columns.spelling import in_natural_order
from jaxsel.formats.hints import Hints
from jaxsel.formats.logs.lm_eval_files import (
    Sample,
    files_by_task,
    read_lines,
    require_same_documents,
    sample_in,
)
from jaxsel.formats.tables.table import Column

_RIGHT, _WRONG = "right", "wrong"
# Another metric may be 0 or 1 too, but 1 need not be the better value.
ACCURACY = re.compile(r"(.*_)?(acc|accuracy|em|exact_match)(_.*)?|pass(@|_at_)1|math_verify")
_MOST_GENERATED_CLASSES = 50

Documents = Mapping[str, Sequence[Sample]]
"""By item id, each model's sample."""


def read_logs(name: str, files: Sequence[Path], hints: Hints) -> Collection:
    """Reads the logs of several models. An item's id is task/doc_id/filter."""
    ids: list[str] = []
    rows: list[list[str]] = []  # Each holds the models' predictions and then the label.
    metrics: dict[str, str | None] = {}
    notes: list[str] = []
    logged_filters: set[str] = set()
    logged_metrics: set[str] = set()
    tasks = files_by_task(files)
    for task, by_model in tasks.items():
        samples = {model: read_lines(file, sample_in) for model, file in by_model.items()}
        filters = list(dict.fromkeys(s.filter for own in samples.values() for s in own))
        with naming(f"the task {task}"):
            require_same_documents((model, s) for model, own in samples.items() for s in own)
            documents = _documents(task, samples, chosen_filter(filters, hints.filter))
            usable = _usable_metrics(documents)
            metrics[task] = _chosen_metric(documents, usable, hints.logged_metric)
            rows += _rows(documents, metrics[task])
        ids += documents
        logged_filters.update(filters)
        logged_metrics.update(usable)
        if len(usable) > 1 and metrics[task] not in hints.logged_metric:
            notes.append(
                f"The logs have {first_few(usable)}, and the models are compared by "
                f"{metrics[task]!r}. Another may have another winner: see --logged-metric."
            )
    require_logged("--filter", hints.filter, logged_filters)
    require_logged("--logged-metric", hints.logged_metric, logged_metrics)

    cells = Column.of(cell for row in rows for cell in row)
    classes = in_natural_order(set(cells.values) - {""})
    number = {text: index for index, text in enumerate(classes)}
    numbers = np.array([number.get(text, MISSING) for text in cells.values], np.int32)
    table = numbers[cells.codes].reshape(len(rows), -1)
    return Collection(
        name=name,
        source="real",
        predictions=table[:, :-1],
        labels=table[:, -1],
        model_names=tuple(next(iter(tasks.values()))),
        class_names=tuple(classes),
        item_ids=np.array(ids),
        roles=_roles(metrics) | dict.fromkeys(next(iter(tasks.values())), "model"),
        notes=tuple(dict.fromkeys([*notes, *_notes(metrics)])),
        has_checked_labels=None not in metrics.values(),
    )


def chosen_filter(logged: Sequence[str], wanted: Sequence[str]) -> str:
    named = [name for name in wanted if name in logged]
    if not named and len(logged) > 1:
        raise InputError(
            f"its answers were scored under the filters {first_few(logged, 10)}, which may have "
            "different winners. Choose one with --filter."
        )
    return (named or logged)[0]


def _documents(task: str, samples: Mapping[str, Sequence[Sample]], chosen: str) -> Documents:
    by_id: dict[str, dict[str, Sample]] = {}
    for model, own in samples.items():
        by_id[model] = {}
        for sample in own:
            if sample.filter == chosen:
                item_id = f"{task}/{sample.doc_id}/{chosen}"
                # A run on several devices may log a document twice, with the same result.
                if by_id[model].setdefault(item_id, sample).metrics != sample.metrics:
                    raise InputError(f"{model} has two results for the document {sample.doc_id}.")
    Join([Rows(source=model, items=np.array(list(own))) for model, own in by_id.items()]).aligned()
    first = next(iter(by_id.values()))
    return {item_id: [own[item_id] for own in by_id.values()] for item_id in first}


def _usable_metrics(documents: Documents) -> list[str]:
    """The metrics that are 0 or 1 for every model on every document."""
    samples = [sample for own in documents.values() for sample in own]
    return [
        name
        for name in samples[0].metrics
        if all(sample.metrics.get(name) in (0, 1) for sample in samples)
    ]


def _chosen_metric(
    documents: Documents, usable: Sequence[str], wanted: Sequence[str]
) -> str | None:
    """The metric by which to compare the models, or None if none was logged."""
    logged = list(dict.fromkeys(n for own in documents.values() for s in own for n in s.metrics))
    named = [name for name in wanted if name in logged]
    accuracies = [name for name in usable if ACCURACY.fullmatch(name)]
    if not logged:
        return None
    if (named and named[0] not in usable) or not usable:
        raise InputError(
            f"it logs {first_few(named[:1] or logged, 10)}, and without --grade jaxsel compares "
            "models only by a metric that is 0 or 1 for every model on every document, such as acc "
            "or exact_match. For another, give its scale, as in --grade 0:1."
        )
    if named:
        return named[0]
    if "acc" in accuracies:
        return "acc"
    if len(accuracies) == 1:
        return accuracies[0]
    raise InputError(
        f"say with --logged-metric which of {first_few(usable, 10)} is 1 where a model is right."
    )


def _rows(documents: Documents, metric: str | None) -> list[list[str]]:
    """For each document, the models' predictions and then the label."""
    if metric is None:
        return _unscored_rows(documents)
    rows, outcomes = [], []
    for samples in documents.values():
        answers = [sample.answer(metric) for sample in samples]
        are_right = [sample.metrics[metric] == 1 for sample in samples]
        outcomes.append([_RIGHT if is_right else _WRONG for is_right in are_right] + [_RIGHT])
        label = _label(samples[0], answers, are_right)
        if label and all(answers) and [answer == label for answer in answers] == are_right:
            rows.append([*answers, label])
    is_generated = any(not samples[0].choices for samples in documents.values())
    is_free_text = is_generated and len({c for row in rows for c in row}) > _MOST_GENERATED_CLASSES
    return rows if len(rows) == len(outcomes) and not is_free_text else outcomes


def _label(sample: Sample, answers: Sequence[str], are_right: Sequence[bool]) -> str:
    """The right answer to a document, or "" if the logs do not show it."""
    if not sample.choices:
        return sample.target
    if any(are_right):
        return answers[are_right.index(True)]
    untried = {str(choice) for choice in range(len(sample.choices))} - set(answers)
    readings = (sample.target_readings() - set(answers)) or untried
    return readings.pop() if len(readings) == 1 else ""


def _unscored_rows(documents: Documents) -> list[list[str]]:
    """With --predict_only the harness logs no metric, which leaves only the target."""
    rows = []
    for samples in documents.values():
        readings = samples[0].target_readings()
        label = readings.pop() if len(readings) == 1 else ""
        rows.append([*(sample.answer("acc") for sample in samples), label])
    is_generated = any(not samples[0].choices for samples in documents.values())
    if is_generated and not any(row[-1] and row[-1] in row[:-1] for row in rows):
        raise InputError(
            "it logs no metric, and its answers are no choice among classes. Run the harness "
            "without --predict_only, or give a scale to grade them on, as in --grade 1:5."
        )
    return rows


def require_logged(option: str, wanted: Sequence[str], logged: set[str]) -> None:
    for name in wanted:
        if name not in logged:
            others = f" They have {first_few(sorted(logged), 10)}." if logged else ""
            raise InputError(f"{option}: the logs have no {name!r}.{others}")


def _roles(metrics: Mapping[str, str | None]) -> dict[str, str]:
    return {metric: "metric" for metric in metrics.values() if metric}


def _notes(metrics: Mapping[str, str | None]) -> list[str]:
    notes = []
    if unscored := [task for task, metric in metrics.items() if metric is None]:
        notes.append(
            f"No metric is logged for {first_few(unscored)}, so a model counts as right where its "
            "likeliest choice, or its exact text, is the target."
        )
    used = sorted(set(filter(None, metrics.values())))
    if len(used) > 1:
        notes.append(f"The tasks are scored by different metrics: {first_few(used, 10)}.")
    return notes
