"""Joins several tables, or the parts of a long one, into one wide table."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from jaxsel.errors import InputError, naming
from jaxsel.formats.build.join import Join, Rows
from jaxsel.formats.columns import roles
from jaxsel.formats.columns.ids import PREDICTION, id_columns, unique_ids
from jaxsel.formats.columns.models import check_models, model_sources, scores_of, spare_columns
from jaxsel.formats.columns.spelling import class_key
from jaxsel.formats.hints import Hints
from jaxsel.formats.tables.table import INDEX, Column, Table, find_name, fold

MODEL = ("model", "model_name")
BY_POSITION = "The sources have no ids, so their rows are taken to be in the same order."


@dataclasses.dataclass(frozen=True)
class Joined:
    """A wide table, with the hints that apply to it and notes for the user."""

    table: Table
    hints: Hints
    has_models: bool
    notes: tuple[str, ...]


def is_long(table: Table, hints: Hints) -> bool:
    """Whether a table has a row for each item and model."""
    if not table.find(*MODEL):
        return False
    key = hints.about(table.columns).id_of(table, "item")
    repeats_ids = key and 2 * len(table.columns[key].counts()) <= len(table)
    return bool(table.find(*PREDICTION) or repeats_ids)


def by_model(table: Table, hints: Hints) -> dict[str, Table]:
    """Splits a long table into a table for each model."""
    model = table.find(*MODEL)
    assert model
    if not len(table):
        raise InputError("it has a header and no rows.")
    if not hints.about(table.columns).id_of(table, "item"):
        raise InputError("a long table needs a column item_id, or one named with --id.")
    names, parts = table.columns[model], {}
    for code, name in enumerate(names.values):
        rows = np.flatnonzero(names.codes == code)
        if not name:
            raise InputError(f"row {table.row_numbers[rows[0]]} has no {model}.")
        parts[name] = table.only(key for key in table.columns if key != model).take(rows)
    return parts


def joined(
    parts: Mapping[str, Table], hints: Hints, company: Sequence[np.ndarray | None]
) -> Joined:
    """Joins tables on their ids. A table with one model gives that model its own name.

    `company` has the ids, or None, of each source that is no table and will be joined later.
    """
    for name, part in parts.items():
        if not len(part):
            raise InputError(f"{name} has a header and no rows.")
    keys = id_columns(parts, hints, next((ids for ids in company if ids is not None), None))
    rows = _matched_rows(parts, keys)
    sources = model_sources(parts, keys or {}, rows, hints, has_company=bool(company))
    spare = spare_columns(parts, keys or {}, hints, set(sources.values()))
    counters = [parts[name].columns[key] for name, key in (keys or {}).items()]
    is_by_position = all(ids.counts_rows() or ids.counts_rows(start=1) for ids in counters)
    _require_same_items(spare, rows, is_by_position)

    first_name, first = next(iter(parts.items()))
    wide: dict[str, Column] = {}
    id_name = None
    if keys and not _is_text(first, key := keys[first_name]):
        id_name = "item_id" if key == INDEX or roles.is_content(key) else key
        wide[id_name] = first.columns[key]
    for name, part in parts.items():
        for column in filter(roles.is_content, part.columns):
            if (name, column) not in sources.values():
                heading = f"item_{column}" if column in sources else column
                wide.setdefault(heading, part.columns[column].take(rows[name]))

    scores = {}
    for model, (name, column) in sources.items():
        if own_scores := scores_of(parts[name], column, hints, is_only_model=model == name):
            scores[model] = own_scores._replace(table=own_scores.table.take(rows[name]))
        if model in wide or fold(model) == "label":
            raise InputError(f"no model may be named {model!r}.")
        wide[model] = parts[name].columns[column].take(rows[name])

    labels = _merged_labels(parts, rows, hints, set(sources.values()))
    if labels is not None:
        is_named = any(hints.about(part.columns).label_column for part in parts.values())
        wide[hints.label_column if is_named and hints.label_column else "label"] = labels

    has_labels = labels is not None or bool(find_name(hints.label_column or "", sources))
    notes = [] if hints.models else check_models(sources, wide, spare, hints, has_labels)
    if keys is None or (is_by_position and len(parts) > 1 and set(keys.values()) == {INDEX}):
        notes.append(BY_POSITION)

    # A name in --models may be a column that every file has, and then picks all of their models.
    picked = [
        model
        for model, source in sources.items()
        if any(find_name(typed, [model]) or find_name(typed, source[1:]) for typed in hints.models)
    ]
    after_parts = [model for model, (name, _) in sources.items() if model == name]
    own = dataclasses.replace(
        hints.about(wide), id=id_name, models=picked, known_models=after_parts
    )
    table = Table(wide, first.row_numbers, scores)
    has_models = (
        bool(picked) if hints.models else any(not find_name(m, own.ignore) for m in sources)
    )
    return Joined(table, own, has_models, tuple(notes))


def _matched_rows(
    parts: Mapping[str, Table], keys: Mapping[str, str] | None
) -> dict[str, np.ndarray]:
    """Each part's rows in the order of the first part."""
    first_name, first = next(iter(parts.items()))
    if keys is None:
        for name, part in parts.items():
            if len(part) != len(first):
                raise InputError(
                    f"{first_name} has {len(first):,} rows and {name} has {len(part):,}. "
                    "To join them, give both a column item_id."
                )
        return dict.fromkeys(parts, np.arange(len(first)))

    ids = {name: part.columns[keys[name]].cells() for name, part in parts.items()}
    is_in_order = all(np.array_equal(ids[first_name], own) for own in ids.values())
    if is_in_order and _is_text(first, keys[first_name]):  # Then a text may well repeat.
        return dict.fromkeys(parts, np.arange(len(first)))
    for name, part in parts.items():
        with naming(name):
            unique_ids(part, keys[name])
    return Join([Rows(source=name, items=own) for name, own in ids.items()]).aligned()


def _is_text(part: Table, heading: str) -> bool:
    """The items' texts can show which rows belong together, but they make poor ids."""
    return roles.is_content(heading) and roles.is_prose(part.columns[heading])


def _require_same_items(
    spare: Mapping[tuple[str, str], Column], rows: Mapping[str, np.ndarray], is_by_position: bool
) -> None:
    """A column that has the same values as in another part, on other items, shows a wrong join.

    Against real ids only texts count. Two models' flags, such as "correct", can tally by chance.
    """
    firsts: dict[str, Column] = {}
    for (name, heading), whole in spare.items():
        is_text = roles.is_content(heading) or roles.is_prose(whole)
        if is_text or (is_by_position and len(whole.values) > 2):
            column = whole.take(rows[name])
            first = firsts.setdefault(fold(heading), column)
            if (first.cells() != column.cells()).any() and first.counts() == column.counts():
                raise InputError(
                    f"{name} has the same {heading!r} as the others, but on other items. Give "
                    "every file a column of ids that mean the same in all of them, and name it "
                    f"with --id. If {heading!r} says nothing of the items, --ignore it."
                )


def _merged_labels(
    parts: Mapping[str, Table],
    rows: Mapping[str, np.ndarray],
    hints: Hints,
    predictions: set[tuple[str, str]],
) -> Column | None:
    """The labels that any part has. `predictions` are the columns that were taken as models."""
    headings = {name: hints.about(part.columns).label_of(part) for name, part in parts.items()}
    sources = [
        Rows(
            source=name,
            items=np.arange(len(rows[name])),
            details={"label": parts[name].columns[heading].cells()[rows[name]]},
        )
        for name, heading in headings.items()
        if heading and (name, heading) not in predictions
    ]
    if not sources:
        return None
    labels, clash = Join(sources).detail("label", differ=_are_other_classes)
    if clash:
        name, (first, second) = clash.source, clash.values
        raise InputError(
            f"{name}: row {parts[name].row_numbers[rows[name][int(clash.item)]]} has the label "
            f"{second!r}, and another model's row for that item has {first!r}. If "
            f"{headings[name]!r} holds predictions, name it with --models, or name the true labels "
            "with --label-column."
        )
    return Column.of(labels) if (labels != "").any() else None


def _are_other_classes(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    differ = ours != theirs
    differ[differ] = [
        class_key(a) != class_key(b) for a, b in zip(ours[differ], theirs[differ], strict=True)
    ]
    return differ
