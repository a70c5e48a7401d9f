"""Digests of what a race compares, by which it notices that a model or an item was edited."""

import contextlib
import dataclasses
import datetime
import dis
import enum
import functools
import hashlib
import numbers
import pathlib
import sys
import sysconfig
import types
import uuid
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any, NamedTuple

import numpy as np

_SCALARS = str, bytes, numbers.Number, np.generic, enum.Enum, uuid.UUID, range
_CONSTANTS = *_SCALARS, datetime.date, datetime.time, datetime.timedelta, types.NoneType
_LIBRARIES = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
_WRITES = {"append", "extend", "insert", "add", "update", "setdefault", "pop", "STORE_SUBSCR"}
_OWN_DUNDERS = "__call__", "__post_init__"  # others are often generated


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
    """A dict of settings may have one among them, such as a client."""
    if type(value) is dict and any(isinstance(each, Versioned) for each in value.values()):
        return {key: unwrapped(each) for key, each in value.items()}
    return value.value if isinstance(value, Versioned) else value


class _Walk:
    """Turns a value into lists and texts that are the same in every process.

    It follows the user's own code into any module. An installed library's goes by its name.
    """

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
            case Mapping():  # the order of settings means nothing, but that of examples does
                are_settings = all(isinstance(key, str) and key.isidentifier() for key in value)
                return self.plain(sorted(value.items()) if are_settings else list(value.items()))
            case Set():
                return sorted(map(self.plain, value), key=ascii)
            case list() | tuple():
                return list(map(self.plain, value))
            case np.ndarray():
                return self.plain(value.tolist() if value.dtype.hasobject else [value.tobytes()])
            case pathlib.Path() if value.is_file():
                with value.open("rb") as file:
                    return hashlib.file_digest(file, "sha256").hexdigest()
            case functools.partial():
                return self.plain([value.func, value.args, value.keywords])
            case types.MethodType():
                return self.plain([value.__func__, value.__self__])
            case types.BuiltinMethodType():  # such as a template's `format`
                return self.plain([value.__name__, value.__self__])
            case staticmethod() | classmethod() | property():
                return self.plain(value.fget if isinstance(value, property) else value.__func__)
            case types.CodeType():
                return self.plain([value.co_code, value.co_consts, value.co_names])
            case types.FunctionType():
                own = [value.__code__, value.__defaults__, value.__kwdefaults__]
                names = _names_in(value)
                return [self.plain(own), *(self._read(v, names) for v in _around(value, names))]
            case types.ModuleType() | type() if _is_installed(value):
                return value.__name__
            case types.ModuleType():
                return self._read(value, [name for name in vars(value) if name[0] != "_"])
            case type():
                return self._class(value)
        if dataclasses.is_dataclass(value):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return self.plain([type(value), fields])
        if hasattr(
            type(value), "model_fields"
        ):  # Pydantic, whose dump can leave out a subclass's fields
            return self.plain([type(value), dict(value)])
        self.is_complete = False
        # Other attributes, such as counters and sessions, change without any edit.
        attributes = getattr(value, "__dict__", {}).items()
        texts = {key: text for key, text in attributes if isinstance(text, str) and key[0] != "_"}
        path = str(value) if isinstance(value, pathlib.PurePath) else None
        return [type(value).__qualname__, path, self.plain(texts)]

    def _class(self, value: type) -> Any:
        members = {
            name: member
            for base in reversed(value.__mro__)
            if not _is_installed(base)
            for name, member in vars(base).items()
            if _is_written(name, member, base)
        }
        if hasattr(value, "model_json_schema"):  # its descriptions are part of a prompt
            with contextlib.suppress(Exception):  # not every Pydantic model has one
                members["schema"] = value.model_json_schema()
        return [value.__name__, self.plain(members)]

    def _read(self, value: Any, names: Sequence[str]) -> Any:
        """What a function sees of a value, if it uses these names."""
        is_code = isinstance(value, types.ModuleType | type | types.FunctionType)
        if is_code and _is_installed(value):
            return value.__name__
        if _is_namespace(value) and id(value) not in self._entered:
            # Only what it names, so that an edit of one prompt in a module spares the others.
            self._entered.add(id(value))
            found = [self._read(vars(value)[name], names) for name in names if name in vars(value)]
            self._entered.remove(id(value))
            return found
        if isinstance(value, list | dict | set | np.ndarray) and _WRITES.intersection(names):
            self.is_complete = False  # it may be a cache or a log, which changes without an edit
            return None
        return self.plain(value)


def _is_installed(value: Any) -> bool:
    name = value.__name__ if isinstance(value, types.ModuleType) else value.__module__
    file = getattr(sys.modules.get(name), "__file__", None)
    if not file or name == "__main__":
        return name in sys.builtin_module_names
    return any(map(pathlib.Path(file).is_relative_to, _LIBRARIES))


def _is_namespace(value: Any) -> bool:
    """A module, or a class that only holds constants."""
    if isinstance(value, type) and value.__bases__ == (object,):
        members = (v for name, v in vars(value).items() if _is_written(name, v, value))
        return all(isinstance(member, _CONSTANTS) for member in members)
    return isinstance(value, types.ModuleType)


def _is_written(name: str, member: Any, owner: type) -> bool:
    """Whether a class has this member from its author, and not from Python or a library."""
    if name.startswith("__"):
        return name in _OWN_DUNDERS or (name == "__init__" and not dataclasses.is_dataclass(owner))
    return name != "_abc_impl" and not isinstance(member, types.MemberDescriptorType)


def _names_in(function: types.FunctionType) -> list[str]:
    """The global variables and the attributes that it uses, and any step that sets an element."""
    codes = [function.__code__]
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, types.CodeType)]
    steps = {step.opname for code in codes for step in dis.get_instructions(code)}
    return [*(name for code in codes for name in code.co_names), *_WRITES.intersection(steps)]


def _around(function: types.FunctionType, names: Sequence[str]) -> Iterator[Any]:
    """The values of the variables that it takes from around it."""
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # one that has no value yet
            yield cell.cell_contents
    yield from (function.__globals__[name] for name in names if name in function.__globals__)
