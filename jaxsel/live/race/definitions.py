"""Digests of what a race compares, by which it notices that a model or an item was edited."""

import dataclasses
import datetime
import enum
import functools
import hashlib
import numbers
import pathlib
import types
import uuid
from collections.abc import Iterator, Mapping, Set
from typing import Any, NamedTuple

import numpy as np

_SCALARS = str, bytes, numbers.Number, np.generic, enum.Enum, pathlib.PurePath, uuid.UUID, range
_CONSTANTS = *_SCALARS, datetime.date, datetime.time, datetime.timedelta, types.NoneType


@dataclasses.dataclass(frozen=True)
class Versioned:
    """A model or an item of a race, whose grades last for as long as its version stays.

    Attributes:
        value: What the function gets, such as a client or a pipeline.
        version: Plain data that changes when the value's behaviour does, such as its prompt.
    """

    value: Any
    version: Any


class Definition(NamedTuple):
    digest: str
    is_complete: bool  # whether every edit of the value would change the digest


def definition(value: Any) -> Definition:
    walk = _Walk()
    digest = hashlib.sha256(ascii(walk.plain(value)).encode()).hexdigest()
    return Definition(digest[:16], walk.is_complete)


def unwrapped(value: Any) -> Any:
    return value.value if isinstance(value, Versioned) else value


class _Walk:
    """Turns a value into lists and texts that are the same in every process."""

    def __init__(self) -> None:
        self.is_complete, self._entered = True, set[int]()

    def plain(self, value: Any) -> Any:
        if isinstance(value, _CONSTANTS):
            return repr(value.item() if isinstance(value, np.generic) else value)
        if id(value) in self._entered:  # it contains itself
            return "…"
        self._entered.add(id(value))
        found = self._parts(value)
        self._entered.remove(id(value))
        return found

    def _parts(self, value: Any) -> Any:
        match value:
            case Versioned():
                return self.plain(value.version)
            case Mapping():
                return sorted(map(self.plain, value.items()), key=ascii)
            case Set():
                return sorted(map(self.plain, value), key=ascii)
            case list() | tuple():
                return list(map(self.plain, value))
            case types.ModuleType() | type() | types.BuiltinFunctionType():
                return value.__name__
            case functools.partial():
                return self.plain([value.func, value.args, value.keywords])
            case types.MethodType():
                return self.plain([value.__func__, value.__self__])
            case types.CodeType():
                return self.plain([value.co_code, value.co_consts, value.co_names])
            case types.FunctionType():
                own = [value.__code__, value.__defaults__, value.__kwdefaults__]
                return [self.plain(own), *(self._read_by(value, each) for each in _read(value))]
        if dataclasses.is_dataclass(value):
            return self.plain({f.name: getattr(value, f.name) for f in dataclasses.fields(value)})
        if hasattr(value, "model_dump"):  # Pydantic
            return self.plain(value.model_dump())
        if isinstance(value, np.ndarray):
            return self.plain(value.tolist() if value.dtype.hasobject else [value.tobytes()])
        self.is_complete = False
        # Other attributes, such as counters and sessions, change without any edit.
        attributes = getattr(value, "__dict__", {}).items()
        texts = {key: text for key, text in attributes if isinstance(text, str) and key[0] != "_"}
        return [type(value).__qualname__, self.plain(texts)]

    def _read_by(self, function: types.FunctionType, value: Any) -> Any:
        """A list or a dict that a function reads may be a cache, which changes without an edit."""
        if isinstance(value, types.FunctionType) and value.__module__ != function.__module__:
            return value.__qualname__
        if isinstance(value, list | dict | set | np.ndarray):
            self.is_complete = False
            return None
        return self.plain(value)


def _read(function: types.FunctionType) -> Iterator[Any]:
    """The values of the variables that it takes from around it."""
    yield from (cell.cell_contents for cell in function.__closure__ or ())
    codes = [function.__code__]
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, types.CodeType)]
        yield from (function.__globals__[n] for n in code.co_names if n in function.__globals__)
