"""Keeping compiled programs and slow arrays from one process to the next."""

import contextlib
import os
import re
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import platformdirs

_UNREADABLE_ENTRY = r"Error reading persistent compilation cache entry for '([\w.-]+)'"
_show_warning = warnings.showwarning
_folder: Path | None = None


def keep_compilations() -> None:
    """Turns on JAX's compilation cache. Only the commands do: a program's settings are its own."""
    global _folder
    default = platformdirs.user_cache_path("jaxsel") / ".compiled"
    folder = os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(default))
    _folder = Path(folder).absolute() if folder and "://" not in folder else None
    seconds = os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    if jax := sys.modules.get("jax"):  # JAX reads the environment only as it is imported.
        jax.config.update("jax_compilation_cache_dir", folder)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", float(seconds))
    warnings.filterwarnings("always", _UNREADABLE_ENTRY)
    warnings.showwarning = _repair_or_show


def kept_in() -> Path | None:
    """The local folder of the cache, if a command has turned it on."""
    return _folder


def kept_array(name: str, compute: Callable[[], Any]) -> Any:
    """An array that is slow to work out, from the cache if that is on and has it."""
    import numpy as np

    if _folder is None:
        return compute()
    with contextlib.suppress(OSError, ValueError, EOFError):
        return np.load(_folder / f"{name}.npy")
    array = compute()
    with contextlib.suppress(OSError):
        _folder.mkdir(parents=True, exist_ok=True)
        np.save(_folder / f"{name}.npy", array)  # a file that is cut short fails to load
    return array


def _repair_or_show(message: Warning | str, *details: Any, **named_details: Any) -> None:
    """Deletes a program's entries when JAX warns that it cannot read one of them.

    JAX then compiles the program, but would not store it over an entry that exists.
    """
    if unreadable := re.match(_UNREADABLE_ENTRY, str(message)):
        for entry in Path(os.environ["JAX_COMPILATION_CACHE_DIR"]).glob(f"{unreadable[1]}-*-cache"):
            with contextlib.suppress(OSError):
                entry.unlink()
    else:
        _show_warning(message, *details, **named_details)
