"""What each model costs to use, from a table or a dict."""

import difflib
import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxsel.errors import InputError, first_few, naming
from jaxsel.formats.tables.files import read_table
from jaxsel.formats.tables.numbers import numbers
from jaxsel.formats.tables.table import Table, fold


def read_prices(source: Any, model_names: Sequence[str], noun: str = "price") -> tuple[float, ...]:
    """The price of each of these models, from a path or `{model: price}`.

    A price list may cover more models than these, and the others are passed over. The `noun`
    heads the column of numbers.
    """
    if isinstance(source, str | os.PathLike):
        with naming(source):
            return _prices(read_table(Path(source).expanduser()), model_names, noun)
    if not isinstance(source, Mapping):
        raise InputError(f"{noun}s must be a path, or a dict {{model: {noun}}}.")
    with naming(f"{noun}s"):
        table = Table.from_columns({"model": source, noun: source.values()})
        return _prices(table, model_names, noun)


def _prices(table: Table, model_names: Sequence[str], noun: str) -> tuple[float, ...]:
    model, price = table.find("model", "model_name"), table.find(noun)
    if not (model and price):
        raise InputError(
            f"it needs the columns model and {noun}, and has {first_few(list(table.columns), 8)}."
        )
    listed = table.columns[model].cells().tolist()
    # Letter case counts only where it tells two models apart.
    alike = Counter(map(fold, model_names))
    loose = {fold(name): name for name in model_names if alike[fold(name)] == 1}
    meant = [loose.get(fold(typed), typed) for typed in listed]
    times = Counter(meant)
    if repeated := [name for name in model_names if times[name] > 1]:
        raise InputError(f"it lists {first_few(repeated)} more than once. Give one {noun} each.")
    if missing := [name for name in model_names if not times[name]]:
        others = [name for name in times if name not in model_names]
        nearest = difflib.get_close_matches(missing[0], others, n=1)
        advice = f" Is {nearest[0]!r} meant to be {missing[0]!r}?" if nearest else ""
        raise InputError(f"it has no {noun} for {first_few(missing)}.{advice}")

    rows = np.array([meant.index(name) for name in model_names], int)
    prices = numbers(table.take(rows), price).tolist()
    for name, value in zip(model_names, prices, strict=True):
        if not 0 <= value < math.inf:
            found = "missing" if math.isnan(value) else f"{value:g}"
            raise InputError(f"the {noun} of {name!r} is {found}. Give a number from 0 up.")
    return tuple(prices)
