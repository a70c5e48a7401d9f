"""The ids on which several sources are joined."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from jaxsel.data.collection import Source
from jaxsel.errors import InputError, first_few
from jaxsel.formats.columns import roles
from jaxsel.formats.hints import Hints
from jaxsel.formats.tables.table import INDEX, Column, Table, fold

PREDICTION = ("prediction", "pred", "predicted", "predicted_label", "predicted_class", "y_pred")
"""The usual names for the column of one model's predictions."""
_ID_NAMES = {INDEX, "index", "idx", "uid", "guid", "uuid", "key"}
SIMULATED_ID = "simulated-"
"""A table has no other place to say that it is simulated than the start of its ids."""


def source_of(ids: np.ndarray | None) -> Source:
    is_simulated = ids is not None and np.char.startswith(ids, SIMULATED_ID).all()
    return "simulated" if is_simulated else "real"


def unique_ids(table: Table, name: str) -> np.ndarray:
    column = table.columns[name]
    ids = column.cells()
    if len(blank := table.row_numbers[ids == ""]):
        raise InputError(f"row {blank[0]} has no {name}.")
    if repeated := [value for value, times in column.counts().items() if times > 1]:
        raise InputError(f"the column {name!r} repeats {first_few(repeated)}.")
    return ids


def id_columns(
    tables: Mapping[str, Table], hints: Hints, known_ids: np.ndarray | None = None
) -> dict[str, str] | None:
    """The column of each table to join on, or None if they share nothing that could be an id.

    A table without a column that is named as the id is joined on the column that holds the ids of
    the others. `known_ids` are those of a source that is no table.
    """
    named = {
        name: column
        for name, table in tables.items()
        if (column := hints.about(table.columns).id_of(table, "item"))
    }
    if len(named) == len(tables):
        return named
    possible = {name: _possible_ids(tables[name], hints) for name in tables if name not in named}

    def holders(ids: Iterable[str]) -> dict[str, list[str]]:
        wanted = set(ids)
        return {
            name: [named[name]] if name in named else _holding(wanted, table, possible[name])
            for name, table in tables.items()
        }

    if named:
        leader, column = next(iter(named.items()))
        known_ids = tables[leader].columns[column].cells()
    if known_ids is not None:
        choices = [holders(known_ids.tolist())]
        if lacking := [name for name, found in choices[0].items() if not found]:
            raise InputError(
                f"{lacking[0]} has no column with the ids of the others, such as "
                f"{first_few(known_ids[:3].tolist())}. Give it a column item_id, or use --id."
            )
    else:
        leader, first = next(iter(tables.items()))
        choices = [holders(first.columns[column].values) for column in possible[leader]]

    # Where a table has several such columns, its first and its last must give the same join.
    joins = [
        {name: found[end] for name, found in choice.items()}
        for choice in choices
        if all(choice.values())
        for end in (0, -1)
    ]
    if joins and all(_pair_alike(tables, joins[0], join) for join in joins[1:]):
        return joins[0]
    in_joins = [column for join in joins for column in join.values()]
    if doubtful := list(dict.fromkeys(in_joins or _shared(tables, possible))):
        raise InputError(
            f"the files share {first_few(doubtful)}, but that does not settle which rows belong "
            "together. Name the ids with --id, or leave out with --ignore a column that holds none."
        )
    return None


def _shared(tables: Mapping[str, Table], possible: Mapping[str, Sequence[str]]) -> list[str]:
    """The possible ids that every table has a column for, and that fail to join them.

    Latencies, times and a model's explanations all differ too, but the files have few in common.
    """
    shared = []
    for name, columns in possible.items():
        for column in columns:
            found = [table.columns[own] for table in tables.values() if (own := table.find(column))]
            common = set.intersection(*(set(each.values) for each in found))
            is_named = fold(column) in _ID_NAMES or fold(column).endswith("_id")
            is_likely = is_named or roles.is_content(column) or 4 * len(common) > len(tables[name])
            if len(found) == len(tables) and is_likely:
                shared.append(column)
    return shared


def _possible_ids(table: Table, hints: Hints) -> list[str]:
    own = hints.about(table.columns)
    label = own.label_of(table)
    taken = {*PREDICTION, *map(fold, [*own.ignore, *own.models, label or ""])}
    classes = set(table.columns[label].values) if label else set()

    def looks_like_ids(column: Column) -> bool:
        """With very many classes, predictions all differ too, but they are among the labels."""
        holds_classes = 2 * len(classes.intersection(column.values)) > len(column.values)
        return column.is_mostly_distinct() and not holds_classes

    possible = [
        name
        for name, column in table.columns.items()
        if fold(name) not in taken
        and not roles.holds_scores(column)
        and (fold(name) in _ID_NAMES or looks_like_ids(column))
    ]
    # In a very short file the predictions may all differ too. They come last.
    return possible[:-1] if len(possible) == len(table.columns) else possible


def _holding(ids: set[str], table: Table, columns: Sequence[str]) -> list[str]:
    """Those of the columns whose values are mostly among the ids, or the other way round."""
    values = {name: table.columns[name].values for name in columns}
    return [
        name
        for name in columns
        if 2 * len(ids.intersection(values[name])) > min(len(ids), len(values[name]))
    ]


def _pair_alike(
    tables: Mapping[str, Table], join: Mapping[str, str], other: Mapping[str, str]
) -> bool:
    """Whether two choices of id columns put the same rows together."""
    partners: dict[str, str] = {}
    return join == other or all(
        partners.setdefault(own, theirs) == theirs
        for name, table in tables.items()
        for own, theirs in zip(
            table.columns[join[name]].cells(), table.columns[other[name]].cells(), strict=True
        )
    )
