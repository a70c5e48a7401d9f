"""Makes a regression's collection of a table with a column of numbers for each model."""

import numpy as np

from jaxsel.data.collection import Collection
from jaxsel.errors import InputError, first_few
from jaxsel.formats.columns import roles
from jaxsel.formats.columns.ids import source_of, unique_ids
from jaxsel.formats.hints import Hints
from jaxsel.formats.tables.numbers import holds_numbers, numbers
from jaxsel.formats.tables.table import Table, fold

_NO_NUMBERS = "left out: not numbers"


def from_table(name: str, table: Table, hints: Hints, needs_models: bool = True) -> Collection:
    """`needs_models` is false for a table that only adds labels and texts to other sources."""
    role_of = roles.by_name(table, hints)
    for heading, column in table.columns.items():
        if heading not in role_of:
            is_model = needs_models and (heading in hints.known_models or holds_numbers(column))
            other = roles.SHOWN if roles.is_prose(column) else _NO_NUMBERS
            role_of[heading] = roles.MODEL if is_model else other

    def having(role: str) -> list[str]:
        return [heading for heading in table.columns if role_of[heading] == role]

    models, label = having(roles.MODEL), next(iter(having(roles.LABEL)), None)
    if needs_models and not models:
        raise InputError(
            f"the metric {hints.metric_name} needs a column of numbers for each model, and none of "
            f"{first_few(list(table.columns), 6)} is one."
        )
    by_heading = [] if hints.models else [key for key in models if key not in hints.known_models]
    if headless := list(filter(roles.is_score, by_heading)):
        raise InputError(f"it has no header: {first_few(headless)} are numbers, not models.")
    if not label and (doubtful := next(filter(roles.suggests_truth, by_heading), None)):
        raise roles.may_hold_truth(f"the column {doubtful!r}", models)
    _require_no_summary(table, next(iter([*having(roles.ID), *table.columns])))

    predictions = np.empty((len(table), len(models)))
    for place, model in enumerate(models):
        predictions[:, place] = _finite(table, model, may_be_blank=False)
    ids = next((unique_ids(table, key).astype(str) for key in having(roles.ID)), None)
    notes = list(map(roles.taken_as_model, filter(roles.could_name_truth, by_heading)))
    return Collection(
        name=name,
        source=source_of(ids),
        predictions=predictions,
        labels=_finite(table, label, may_be_blank=True) if label else None,
        model_names=tuple(models),
        class_names=(),
        item_ids=ids,
        details={key: table.columns[key].cells() for key in having(roles.SHOWN)},
        roles={heading: role_of[heading] for heading in table.columns},
        notes=tuple(notes),
    )


def _finite(table: Table, heading: str, may_be_blank: bool) -> np.ndarray:
    own = table.scores[heading].table if heading in table.scores else table.only([heading])
    (column,) = own.columns
    values = numbers(own, column, f"value of {heading!r}")
    for row in np.flatnonzero(np.isinf(values) if may_be_blank else ~np.isfinite(values)):
        found = "no number" if np.isnan(values[row]) else values[row]
        raise InputError(
            f"{heading!r} has {found} in row {own.row_numbers[row]}. In regression, every "
            "prediction and label must be a finite number, and only a label may be missing."
        )
    return values


def _require_no_summary(table: Table, names: str) -> None:
    """Among numbers, only its name gives away a last row of totals or means."""
    first = table.columns[names]
    heading = first.values[first.codes[-1]]
    if roles.SUMMARY.fullmatch(fold(heading)) and first.counts()[heading] == 1:
        raise InputError(
            f"row {table.row_numbers[-1]} ({heading!r}) seems to sum up the others. Delete that "
            "row, or rename it if it is an item."
        )
