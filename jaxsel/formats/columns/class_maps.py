"""Class maps, which rename the classes of a model that spells them in its own way."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxsel.errors import InputError, first_few, naming
from jaxsel.formats.tables.files import read_json, read_table
from jaxsel.formats.tables.table import as_text, caseless, find_name, renamed

ClassMap = str | os.PathLike[str] | Mapping[str, Mapping[Any, Any]]


def read_class_map(source: ClassMap | None) -> dict[str, dict[str, str]]:
    """Reads a class map from a dict, from JSON, or from a table of model, from and to."""
    if source is None or isinstance(source, Mapping):
        if not all(isinstance(renames, Mapping) for renames in (source or {}).values()):
            raise InputError('a class map has the form {"model": {"its class": "common class"}}.')
        return {
            str(model): {as_text(old): as_text(new) for old, new in renames.items()}
            for model, renames in (source or {}).items()
        }
    with naming(path := Path(source)):
        if path.suffix.lower() == ".json":
            found = read_json(path)
            return read_class_map(found if isinstance(found, dict) else {"": found})
        table, by_model = read_table(path), dict[str, dict[str, str]]()
        columns = (table.columns[table.require(name)].cells() for name in ("model", "from", "to"))
        for model, old, new in zip(*columns, strict=True):
            if by_model.setdefault(model, {}).setdefault(old, new) != new:
                raise InputError(f"it maps {old!r} of {model!r} to two classes.")
        return by_model


def renames_by_model(
    class_map: Mapping[str, Mapping[str, str]], models: Sequence[str]
) -> dict[str, dict[str, str]]:
    """The entries for these models, whose names the class map may have in another letter case."""
    by_model: dict[str, dict[str, str]] = {}
    for typed, renames in class_map.items():
        if model := find_name(typed, models):
            for old, new in renames.items():
                if by_model.setdefault(model, {}).setdefault(old, new) != new:
                    raise InputError(f"the class map takes {old!r} of {typed!r} to two classes.")
    return by_model


def mapped_classes(
    model: str, classes: Sequence[str], renames: Mapping[str, str], may_miss: bool = False
) -> list[str]:
    """What each of a model's classes becomes. An entry for 1 also renames 1.0."""
    plain = [name.removesuffix(".0") for name in classes]
    if set(map(caseless, plain)).isdisjoint(map(caseless, renames)) and not may_miss:
        raise InputError(f"the class map has {first_few(list(renames))}, and {model!r} does not.")
    return [
        name if new == old else new
        for name, old, new in zip(classes, plain, renamed(plain, renames), strict=True)
    ]
