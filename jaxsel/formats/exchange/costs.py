"""What each kind of error costs, from a table or a dict."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxsel.errors import InputError, first_few, naming
from jaxsel.formats.tables.files import read_table
from jaxsel.formats.tables.numbers import numbers
from jaxsel.formats.tables.table import as_text

_COLUMNS = {
    "true": ("true", "true_class", "label", "actual"),
    "predicted": ("predicted", "predicted_class", "prediction"),
    "cost": ("cost",),
}


def read_costs(source: Any) -> tuple[tuple[str, str, float], ...]:
    """Each true class, predicted class and cost, from a path or `{true: {predicted: cost}}`."""
    if isinstance(source, str | os.PathLike):
        with naming(source):
            table = read_table(Path(source).expanduser())
            true, predicted, cost = (table.find(*names) for names in _COLUMNS.values())
            if not (true and predicted and cost):
                raise InputError(
                    "it needs the columns true, predicted and cost, and has "
                    f"{first_few(list(table.columns), 8)}."
                )
            classes = table.columns[true].cells(), table.columns[predicted].cells()
            return tuple(zip(*classes, numbers(table, cost).tolist(), strict=True))
    if not isinstance(source, Mapping):
        raise InputError("costs must be a path, or a dict {true class: {predicted class: cost}}.")
    try:
        return tuple(
            (as_text(true), as_text(predicted), float(cost))
            for true, row in source.items()
            for predicted, cost in row.items()
        )
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(
            "costs must have the form {true class: {predicted class: cost}}."
        ) from error
