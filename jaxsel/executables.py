"""Stored executables, which spare a later process the tracing and lowering of a function.

JAX's own cache is keyed by the lowered program, so it spares only the compilation. Here the key is
all that decides the program: the function, its arguments and `fingerprints.of_environment`.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import tempfile
import threading
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental import serialize_executable
from jax.experimental.compilation_cache.compilation_cache import reset_cache

from jaxsel import cache, fingerprints

_CHECKSUM_BYTES = 32
_UNSTORABLE = b"JAX cannot serialise this program"
_counting = threading.Lock()
_locks: dict[Path, threading.Lock] = {}
_afresh = 0  # compilations under way that bypass JAX's cache


def compiled(
    function: jax.stages.Wrapped, static: tuple[Any, ...], *arguments: Any
) -> jax.stages.Compiled:
    """`function.lower(*static, *arguments).compile()`, from the cache if a command stored it.

    The arguments are pytrees of arrays or of `jax.ShapeDtypeStruct`. The function must depend on
    nothing else that can change, such as an environment variable or a global that is reassigned.
    """
    entry = _entry(function, static, arguments)
    # Of two threads that need one program, the second waits and then loads it.
    with _locks.setdefault(entry, threading.Lock()) if entry else contextlib.nullcontext():
        return _loaded_or_compiled(entry, function, (*static, *arguments))


def _loaded_or_compiled(
    entry: Path | None, function: jax.stages.Wrapped, arguments: tuple[Any, ...]
) -> jax.stages.Compiled:
    content = _read(entry) if entry else None
    if content and content != _UNSTORABLE:
        with contextlib.suppress(Exception):  # Whatever goes wrong, compiling again mends it.
            return _deserialised(content)
    lowered = function.lower(*arguments)
    if not entry or content == _UNSTORABLE or not _is_writable(entry.parent):
        return lowered.compile()
    executable = _compile_afresh(lowered)
    if fingerprints.is_source_unchanged():
        _write(entry, _serialised(executable))
    return executable


def call(function: Any, static: tuple[Any, ...], *arguments: Any) -> Any:
    """`function(*static, *arguments)` on the default device, through `compiled` in a command."""
    if not cache.kept_in():
        return function(*static, *arguments)
    leaves, tree = jax.tree.flatten(arguments)
    return _compiled_for(function, static, tree, tuple(map(jax.typeof, leaves)))(*arguments)


@functools.lru_cache(64)
def _compiled_for(
    function: Any, static: tuple[Any, ...], tree: Any, types: tuple[Any, ...]
) -> jax.stages.Compiled:
    shapes = [jax.ShapeDtypeStruct(t.shape, t.dtype, weak_type=t.weak_type) for t in types]
    return compiled(function, static, *jax.tree.unflatten(tree, shapes))


def _entry(function: Any, static: tuple[Any, ...], arguments: tuple[Any, ...]) -> Path | None:
    """The file for this program, or None if it must not be stored."""
    folder = cache.kept_in()
    with _counting:
        is_enabled = _afresh or jax.config.values["jax_enable_compilation_cache"]
    if not (folder and is_enabled and jax.process_count() == 1):
        return None
    try:
        call = fingerprints.of_value((function, static, jax.tree.map(_shape, arguments)))
        key = hashlib.sha256(f"{call} {fingerprints.of_environment()}".encode()).hexdigest()
    except fingerprints.UnknownCodeError:
        return None
    return folder / f"{function.__name__}-{key}.executable"


def _shape(array: Any) -> str:
    is_placed = isinstance(array, jax.ShapeDtypeStruct) or getattr(array, "committed", False)
    sharding = fingerprints.of_value(array.sharding if is_placed else None)
    abstract = jax.typeof(array)
    return f"{abstract.shape} {abstract.dtype} {abstract.weak_type} {sharding}"


def _compile_afresh(lowered: jax.stages.Lowered) -> jax.stages.Compiled:
    """Bypasses JAX's caches: an executable that was loaded is serialised without its kernels."""
    _count_compilations(+1)
    try:
        # The option has its default value. Naming it makes the cache in memory miss as well.
        return lowered.compile({"xla_embed_ir_in_executable": False})
    finally:
        _count_compilations(-1)


def _count_compilations(change: int) -> None:
    """JAX's cache is off while any thread compiles afresh."""
    global _afresh
    with _counting:
        _afresh += change
        jax.config.update("jax_enable_compilation_cache", not _afresh)
        reset_cache()  # JAX reads that setting only once


def _serialised(executable: jax.stages.Compiled) -> bytes:
    try:
        runtime: Any = executable.runtime_executable()
        device_ids = [device.id for device in runtime.local_devices()]
        return pickle.dumps((serialize_executable.serialize(executable), device_ids))
    except Exception:  # Later processes then leave the program to JAX's own cache.
        return _UNSTORABLE


def _deserialised(content: bytes) -> jax.stages.Compiled:
    (program, inputs, outputs), device_ids = pickle.loads(content)
    if b"lapack_" in content:
        _load_lapack()
    by_id = {device.id: device for device in jax.devices()}
    devices = [by_id[number] for number in device_ids]
    return serialize_executable.deserialize_and_load(program, inputs, outputs, None, devices)


def _load_lapack() -> None:
    """JAX loads LAPACK when it lowers a call to it. Without that, such a call would crash."""
    jax.jit(jnp.linalg.cholesky).lower(jax.ShapeDtypeStruct((1, 1), jnp.float32))


def _read(entry: Path) -> bytes | None:
    """None if the entry is missing, damaged or possibly someone else's work."""
    try:
        with entry.open("rb") as file:
            is_private = _is_private(os.fstat(file.fileno()))
            checksum, content = file.read(_CHECKSUM_BYTES), file.read()
    except OSError:
        return None
    return content if is_private and checksum == _checksum(entry, content) else None


def _write(entry: Path, content: bytes) -> None:
    with contextlib.suppress(OSError):
        handle, partial = tempfile.mkstemp(".partial", dir=entry.parent)  # for its owner alone
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(_checksum(entry, content) + content)
            Path(partial).replace(entry)
        finally:
            Path(partial).unlink(missing_ok=True)


def _checksum(entry: Path, content: bytes) -> bytes:
    """It covers the name too, so that one entry cannot stand in for another."""
    return hashlib.sha256(entry.name.encode() + content).digest()


def _is_private(file: os.stat_result) -> bool:
    """Whether only this user can have written it. Loading an entry runs whatever is in it."""
    return os.name != "posix" or (file.st_uid == os.getuid() and not file.st_mode & 0o022)


def _is_writable(folder: Path) -> bool:
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder.is_dir() and os.access(folder, os.W_OK)
