"""Arguments that take several values, in whatever container a program holds them."""

import itertools
from collections.abc import Iterable, Mapping, Set
from typing import Any

from jaxsel.errors import InputError

_MOST_VALUES = 2_000_000


def listed(name: str, given: Any, is_ordered: bool = False) -> list[Any]:
    """One value, or those of a list, a series, an array, a set, a generator or a lone column.

    If `is_ordered`, each value belongs to the row at its place, so a set will not do, and
    a string gives its characters.
    """
    shape = getattr(given, "shape", None)
    if isinstance(given, bytes) or (is_ordered and isinstance(given, Set | Mapping)):
        raise InputError(f"{name} must be a list, not {type(given).__name__}.")
    if isinstance(given, str) and is_ordered:
        return list(given)
    if isinstance(given, str) or not hasattr(given, "__iter__") or shape == ():
        return [] if given is None else [given]
    if shape and shape[1:]:  # A data frame would give the names of its columns.
        if shape[1:] != (1,):
            raise InputError(f"{name} must be a list or one column, and has the shape {shape}.")
        given = given[next(iter(given.columns))] if hasattr(given, "columns") else given[:, 0]
    values = up_to(_MOST_VALUES, name, given)
    return sorted(values, key=str) if isinstance(given, set | frozenset) else values


def up_to(most: int, name: str, given: Iterable[Any]) -> list[Any]:
    """A generator, which may be endless, is read only as far as the limit."""
    if hasattr(given, "__len__"):
        return list(given)
    if len(values := list(itertools.islice(given, most + 1))) > most:
        raise InputError(f"{name} has more than {most:,} values, which is the limit.")
    return values
