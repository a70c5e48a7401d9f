"""The one way in for a collection: by name, from a file or from arrays."""

import dataclasses
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxsel.data.arrays import KEYS, from_arrays
from jaxsel.data.catalogue import CATALOGUE, data_folder, find
from jaxsel.data.collection import Collection
from jaxsel.data.readers import read
from jaxsel.data.simulated import generate
from jaxsel.data.stand_ins import STAND_INS
from jaxsel.errors import InputError, unknown_name


def load(source: str | os.PathLike[str] | Mapping[str, Any]) -> Collection:
    """Loads a collection of predictions, and checks it.

    Args:
        source: A name in the catalogue or in `$JAXSEL_DATA`; the path of an .npz file or a
            folder; or a dict of "predictions" [items, models], "labels" [items] and any other
            array that an .npz may hold.

    Warns:
        If one of the thesis's collections has not been fetched, and a simulated one stands in.
    """
    if isinstance(source, Mapping):
        if strays := [key for key in source if key not in KEYS]:
            raise unknown_name("key", str(strays[0]), KEYS)
        return from_arrays("collection", source)
    is_name = isinstance(source, str) and source.isidentifier()
    if not is_name or (source not in CATALOGUE and Path(source).exists()):
        return read(Path(source).expanduser())
    collection = by_name(str(source))
    if note := stand_in_note(collection):
        warnings.warn(note, stacklevel=2)
    return collection


def by_name(name: str) -> Collection:
    """The stored collection of this name. Failing that, its stand-in."""
    if path := find(name):
        collection = read(path)
        if name in CATALOGUE:
            return dataclasses.replace(collection, default_pool_size=CATALOGUE[name].pool_size)
        return collection
    if name in STAND_INS:
        return generate(name, STAND_INS[name])
    if name in CATALOGUE:
        raise InputError(f"{name} is not in {data_folder()}. Get it with: {fetch_command(name)}")
    raise unknown_name("dataset", name, CATALOGUE)


def fetch_command(name: str) -> str:
    return f"jaxsel data fetch {name}"


def stand_in_note(collection: Collection) -> str | None:
    """What must be said wherever a simulated collection's results are shown."""
    return simulated_note(collection.name) if collection.source == "simulated" else None


def simulated_note(name: str) -> str:
    if name in CATALOGUE:
        return f"Simulated data, not the real {name}. To get that: {fetch_command(name)}"
    return "Simulated data."
