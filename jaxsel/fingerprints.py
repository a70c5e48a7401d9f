"""Texts that are the same in two processes only if these would compile the same program."""

import dataclasses
import functools
import hashlib
import inspect
import itertools
import os
import platform
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
import numpy as np

_SOURCE = Path(__file__).parent
_LIBRARIES = ("jax", "jaxlib", "numpy", "scipy", "optax", "chex")
_VARIABLES = ("XLA_FLAGS", "LIBTPU_INIT_ARGS", "NVIDIA_TF32_OVERRIDE")
_CPU_FACTS = ("model name", "flags", "Features", "CPU implementer", "CPU part")


class UnknownCodeError(Exception):
    """Something may behave in a way that jaxsel's source does not decide."""


def of_value(value: Any) -> str:
    """Describes plain data by value, and jaxsel's own functions and classes by name.

    Anything else raises UnknownCodeError: other people's code, and any closure or lambda.
    """
    kind = type(value)
    if value is None or kind in (bool, int, float, str) or isinstance(value, np.number | np.bool_):
        return f"{kind.__name__} {value!r}"
    if kind in (tuple, list):
        return f"{kind.__name__}({', '.join(map(of_value, value))})"
    if kind is dict:
        return f"dict {of_value(list(value.items()))}"
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return f"{_name(kind)} {of_value(tuple(value))}"
    if dataclasses.is_dataclass(kind):  # by the fields that `jax.jit` compares
        fields = [getattr(value, field.name) for field in dataclasses.fields(kind) if field.compare]
        return f"{_name(kind)} {of_value(fields)}"
    if inspect.ismethod(value):
        return f"method {of_value((value.__self__, value.__func__))}"
    if kind is functools.partial:
        return f"partial {of_value((value.func, value.args, value.keywords))}"
    if kind is jax.sharding.Mesh:
        return f"{value!r} {value.axis_types} {value.device_ids.tolist()}"
    if kind is jax.sharding.NamedSharding:
        return f"{value!r} {of_value(value.mesh)}"
    if isinstance(value, jax.sharding.Sharding) and value.num_devices == 1:
        return repr(value)
    return _name(value)


def of_environment() -> str:
    """The source, the libraries, their settings and the hardware."""
    if not is_source_unchanged():
        raise UnknownCodeError
    # Another thread may have JAX's cache switched off, which changes no program.
    settings = sorted((jax.config.values | {"jax_enable_compilation_cache": True}).items())
    variables = [os.environ.get(name) for name in _VARIABLES]
    devices = [(each.id, each.device_kind, each.client.platform_version) for each in jax.devices()]
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return repr((_installation(), settings, variables, devices, cores))


def is_source_unchanged() -> bool:
    """Whether the files still hold the code that this process runs."""
    try:
        stats = [file.stat() for file in _source_files()]
    except OSError:
        return False
    changes = [max(stat.st_mtime, stat.st_ctime) for stat in stats]
    return bool(changes) and max(changes) < sys.modules["jaxsel"]._IMPORTED_AT


def _name(code: Any) -> str:
    """The name by which jaxsel's source defines this very function or class."""
    module, name = str(getattr(code, "__module__", "")), getattr(code, "__qualname__", "")
    found = sys.modules.get(module) if module.startswith("jaxsel.") else None
    for part in name.split("."):
        found = getattr(found, part, None)
    if getattr(found, "__func__", found) is not code:  # a class method comes bound
        raise UnknownCodeError
    return f"{module}:{name}"


@functools.cache
def _source_files() -> list[Path]:
    return sorted(_SOURCE.rglob("*.py"))


@functools.cache
def _installation() -> tuple[Any, ...]:
    source = hashlib.sha256()
    for file in _source_files():
        source.update(f"\0{file.relative_to(_SOURCE)}\0".encode() + file.read_bytes())
    user = os.getuid() if os.name == "posix" else None  # nobody loads another user's entries
    versions = [metadata.version(name) for name in _LIBRARIES]
    return source.hexdigest(), sys.version, versions, _processor(), user


def _processor() -> list[str]:
    """Its model and instruction sets. Where the system does not list them, the machine's name."""
    try:
        with Path("/proc/cpuinfo").open() as lines:
            first = itertools.takewhile(str.strip, lines)
            facts = [line for line in first if line.startswith(_CPU_FACTS)]
    except OSError:
        facts = []
    return [platform.machine(), *(facts or [platform.node()])]
