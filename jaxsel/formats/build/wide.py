"""Makes a collection of a table with a column for each model."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np

from jaxsel.data.collection import Collection
from jaxsel.data.pool import MISSING
from jaxsel.errors import InputError, first_few
from jaxsel.formats.build import quantities
from jaxsel.formats.columns import roles
from jaxsel.formats.columns.class_maps import mapped_classes, renames_by_model
from jaxsel.formats.columns.ids import source_of, unique_ids
from jaxsel.formats.columns.lookalikes import require_no_outcomes
from jaxsel.formats.columns.scores import with_predictions
from jaxsel.formats.columns.spelling import (
    class_key,
    gap_note,
    in_natural_order,
    means_no_label,
    spellings,
)
from jaxsel.formats.hints import Hints
from jaxsel.formats.tables.table import MAX_COLUMNS, Column, Table, fold

_SUMMARY_WITHIN_ROWS = 3


def from_table(name: str, table: Table, hints: Hints) -> Collection:
    """Makes a collection of a wide table. Every hint must name one of its columns."""
    if not len(table):
        raise InputError("it has a header and no rows.")
    if len(table.columns) > MAX_COLUMNS:
        raise InputError(f"it has over {MAX_COLUMNS:,} columns, the limit. Is it transposed?")
    table = _with_classes_mapped(table, hints)
    _require_upright(table)
    if hints.wants_numbers:
        return quantities.from_table(name, table, hints)
    scored = with_predictions(table, hints)
    table = scored.table
    role_of = roles.assign(table, hints)

    def having(role: str) -> dict[str, Column]:
        return {key: column for key, column in table.columns.items() if role_of[key] == role}

    models, notes = having(roles.MODEL), list[str]()
    labels = next(iter(having(roles.LABEL).values()), None)
    counts = [column.counts() for column in models.values()]
    if labels is not None:
        predicted = {text for column in counts for text in column}
        labels, notes = _without_gap_markers(labels, predicted, set(hints.classes))
        counts.append(labels.counts())
    # Adding them to a column that exists leaves the number of columns, which decides spellings.
    counts[0] = scored.listed_classes() | counts[0]
    spelling, spelling_notes = spellings(counts)
    by_heading = [] if hints.models else [key for key in models if key not in hints.known_models]
    require_no_outcomes({key: models[key] for key in by_heading})
    if sum(key in spelling for key in by_heading) > len(models) / 2:
        raise InputError(f"it has no header: {first_few(list(models))} are classes, not models.")
    classes = in_natural_order(set(spelling.values()) - {""})
    if not classes:
        raise InputError("it holds no prediction.")
    number = {text: index for index, text in enumerate(classes)}

    def number_of(text: str) -> int:
        return number.get(spelling.get(text, ""), MISSING)

    def numbered(column: Column) -> np.ndarray:
        numbers = list(map(number_of, column.values))
        return np.array(numbers, np.int16 if len(classes) < 2**15 else np.int32)[column.codes]

    predictions = np.column_stack([numbered(column) for column in models.values()])
    by_model = dict(zip(models, predictions.T, strict=True))
    notes += scored.notes + spelling_notes + _summary_rows(table, predictions, classes)
    is_doubtful = roles.could_name_truth if labels is None else roles.suggests_truth
    notes += map(roles.taken_as_model, filter(is_doubtful, by_heading))
    ids = next((unique_ids(table, key).astype(str) for key in having(roles.ID)), None)
    if strangers := list(having(roles.STRANGER)):
        notes.append(
            f"Left out, for sharing too few classes with the others: {first_few(strangers, 10)}. "
            "If that is a model that spells the classes in its own way, give a --class-map."
            + (" If it holds the items' ids, name it with --id." if ids is None else "")
        )
    return Collection(
        name=name,
        source=source_of(ids),
        predictions=predictions,
        labels=None if labels is None else numbered(labels),
        model_names=tuple(models),
        class_names=tuple(classes),
        item_ids=ids,
        probabilities=scored.stacked(by_model, number_of, len(classes), hints),
        details={key: column.cells() for key, column in having(roles.SHOWN).items()},
        roles=role_of,
        notes=tuple(notes),
    )


def labels_only(name: str, table: Table, hints: Hints) -> Collection:
    """The ids, labels and texts of a table that has no model, to be joined with other sources."""
    if hints.wants_numbers:
        return quantities.from_table(name, table, hints, needs_models=False)
    id_name, label = hints.id_of(table), hints.label_of(table)
    labels, classes = None, list[str]()
    if label:
        column = table.columns[label].mapped(lambda text: "" if means_no_label(text) else text)
        classes = [text for text in column.values if text]
        number = {text: index for index, text in enumerate(classes)}
        labels = np.array([number.get(text, MISSING) for text in column.values])[column.codes]
    return Collection(
        name=name,
        source="real",
        predictions=np.zeros((len(table), 0), np.int16),
        labels=labels,
        model_names=(),
        class_names=tuple(classes),
        item_ids=unique_ids(table, id_name).astype(str) if id_name else None,
        details={key: table.columns[key].cells() for key in table.columns if roles.is_content(key)},
        roles={label: roles.LABEL} if label else {},
    )


def _with_classes_mapped(table: Table, hints: Hints) -> Table:
    columns = dict(table.columns)
    for name, renames in renames_by_model(hints.class_map, list(columns)).items():
        classes = mapped_classes(name, columns[name].values, renames, name in hints.remembered)
        columns[name] = Column.of(classes).take(columns[name].codes)
    return dataclasses.replace(table, columns=columns)


def _require_upright(table: Table) -> None:
    first = next(iter(table.columns.values()))
    if len(first.values) == len(table) and not table.find("label"):
        for row in np.flatnonzero([fold(text) in ("label", "labels") for text in first.cells()]):
            raise InputError(
                f"row {table.row_numbers[row]} holds the labels, so it seems transposed. "
                "Give a row per item and a column per model."
            )


def _without_gap_markers(
    labels: Column, predicted: set[str], declared: set[str]
) -> tuple[Column, list[str]]:
    """Blanks a label such as NA, unless it is a class. Returns notes for the user too."""
    markers = [text for text in labels.counts() if means_no_label(text) and text not in declared]
    classes = set(map(class_key, predicted)) if markers else set()
    gaps = [text for text in markers if class_key(text) not in classes]
    notes = [gap_note(text, is_class=False) for text in gaps]
    notes += [gap_note(t, is_class=True) for t in markers if t not in gaps and fold(t) != "nan"]
    return labels.mapped(lambda text: "" if text in gaps else text), notes


def _summary_rows(table: Table, predictions: np.ndarray, classes: Sequence[str]) -> list[str]:
    """Refuses a row of totals at either end of the table, and names a row that may be one."""
    rows = np.arange(len(table))
    ends = rows[(rows == 0) | (rows >= len(rows) - _SUMMARY_WITHIN_ROWS)]
    first, notes = next(iter(table.columns.values())), []
    for row in ends.tolist():
        own = set(predictions[row].tolist()) - {MISSING}
        new = [classes[c] for c in sorted(own) if _is_only_in(c, predictions, row)]
        heading = first.values[first.codes[row]]
        is_named = roles.SUMMARY.fullmatch(fold(heading)) and heading not in classes
        are_numbers = all(re.fullmatch(r"[-\d.,% ]+", text) for text in new)
        are_classes_few = 3 * (len(classes) - len(new)) <= len(table)
        where = f"row {table.row_numbers[row]} ({heading!r})"
        if is_named and new and are_numbers:
            raise InputError(
                f"{where} seems to sum up the others: no item has its classes, {first_few(new)}. "
                "Delete that row."
            )
        if is_named or (len(new) == len(own) > 1 and are_numbers and are_classes_few):
            notes.append(f"If {where} sums up the others, delete it: it is taken as an item.")
    return notes


def _is_only_in(value: int, predictions: np.ndarray, row: int) -> bool:
    def occurs(block: np.ndarray) -> bool:
        # Nearly every class is met in the first rows, which spares a pass over the rest.
        return value in block[:1000] or value in block

    return not occurs(predictions[row + 1 :]) and not occurs(predictions[:row])
