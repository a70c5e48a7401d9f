"""The models and the items of a race, each under its name."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from jaxsel.data.collection import Collection
from jaxsel.data.reading import Reading
from jaxsel.errors import InputError, first_few
from jaxsel.formats.arguments import listed, up_to
from jaxsel.formats.build.repeats import repeat_ids
from jaxsel.formats.tables.table import as_text, find_name

_LONGEST_SHOWN = 2000


def named(what: str, given: Any, most: int) -> dict[str, Any]:
    """By name, what the user's function gets. A generator may have up to `most` values."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError(f"{what} must be a list of names or a dict, not {given!r:.60}.")
    if isinstance(given, Mapping):
        pairs = list(given.items())
    elif hasattr(given, "columns"):
        pairs = _rows(what, given)
    else:
        values = listed(what, given) if hasattr(given, "__len__") else up_to(most, what, given)
        pairs = [(value, value) for value in values]
    for name, _ in pairs:
        if not isinstance(name, str | int | np.integer) or not str(name).strip():
            raise InputError(
                f"{what} needs names, and {name!r:.60} is none. Give a dict from a name to what "
                f"evaluate gets, such as dict(enumerate({what}))."
            )
    times = Counter(str(name).strip() for name, _ in pairs)
    if repeated := [name for name in times if times[name] > 1]:
        raise InputError(f"{what} repeats {first_few(repeated)}.")
    if not pairs:
        raise InputError(f"{what} is empty.")
    return {str(name).strip(): value for name, value in pairs}


def pool_of(
    name: str, models: Mapping[str, Any], items: Mapping[str, Any], repeats: int, keys: list[str]
) -> Collection:
    """Every model on every item, with the items' texts and their values under these keys."""
    details = {key: _column(items, key) for key in keys}
    if any(texts := [_shown(name, item) for name, item in items.items()]):
        details.setdefault("input", np.array(texts, object))
    columns = np.arange(len(models), dtype=np.int16)
    return Collection(
        name=name,
        source="real",
        predictions=np.tile(columns, (len(items) * repeats, 1)),
        labels=None,
        model_names=tuple(sorted(models)),
        class_names=(),
        item_ids=np.array(repeat_ids(items, repeats)),
        details={key: texts.repeat(repeats) for key, texts in details.items()},
        reading=Reading(has_repeats=repeats > 1),
    )


def _shown(name: str, item: Any) -> str:
    """Its texts, for the examples in the report."""
    if isinstance(item, Mapping):
        lines = [f"{key}: {text}" for key, text in item.items() if isinstance(text, str)]
    else:
        parts = item if isinstance(item, list | tuple) else [item]
        lines = [text for text in parts if isinstance(text, str) and text.strip() != name]
    return "\n\n".join(lines)[:_LONGEST_SHOWN].encode(errors="backslashreplace").decode()


def _column(items: Mapping[str, Any], key: str) -> np.ndarray:
    """[N] Each item's value under this key, as text."""
    if lacking := [
        name for name, item in items.items() if not (isinstance(item, Mapping) and key in item)
    ]:
        raise InputError(
            f"the items {first_few(lacking)} have no {key!r}. Give a data frame of items, or a "
            "dict for each."
        )
    return np.array([as_text(item[key]) for item in items.values()], object)


def _rows(what: str, frame: Any) -> list[tuple[Any, dict[str, Any]]]:
    """A data frame's rows as dicts. A column of ids names them, or else the index."""
    headings = list(frame.columns)
    if not all(isinstance(each, str) for each in headings) or len({*headings}) < len(headings):
        raise InputError(f"the columns of {what} must each have a name of their own.")
    columns = (frame[heading] for heading in headings)
    rows = [dict(zip(headings, cells, strict=True)) for cells in zip(*columns, strict=True)]
    usual = ("item_id", "id") if what == "items" else ("model", "name", "id")
    key = next(filter(None, (find_name(name, headings) for name in usual)), None)
    names = frame[key] if key else getattr(frame, "index", range(len(rows)))
    return list(zip(names, rows, strict=True))
