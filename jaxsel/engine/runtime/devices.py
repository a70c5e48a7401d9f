"""Where the loop runs, and how much fits there."""

import contextlib
import itertools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import psutil

from jaxsel.engine.runtime import cgroups
from jaxsel.errors import InputError, require_count

AXIS = "realisations"


def make_cores_devices(at_least: int | None = None) -> None:
    """Makes each CPU core a device of JAX, since XLA's own threads gain nothing on small loops.

    That lasts for the whole process, and works only before JAX has computed anything. So the
    commands do it, and the library never does: in a user's program it runs on `threads`.
    """
    if at_least is not None:
        require_count("devices", at_least)
    if _has_default_cpu_devices():
        with contextlib.suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", max(at_least or 0, num_cores()))


def mesh(devices: int | None = None) -> jax.sharding.Mesh:
    """A mesh with one axis, over so many devices of each process. By default it has all."""
    if devices is not None:
        require_count("devices", devices)
    if devices and devices > jax.local_device_count() * threads(devices):
        raise InputError(
            f"devices is {devices}, but JAX has {jax.local_device_count()} in this process."
        )
    by_process = (jax.local_devices(process)[:devices] for process in range(jax.process_count()))
    return jax.sharding.Mesh(np.array([*itertools.chain(*by_process)]), (AXIS,))


def threads(devices: int | None = None) -> int:
    """How many calls to make side by side. Several share JAX's one default CPU device."""
    is_lone_cpu = jax.default_backend() == "cpu" and jax.device_count() == 1
    return (devices or num_cores()) if is_lone_cpu and _has_default_cpu_devices() else 1


def _has_default_cpu_devices() -> bool:
    return jax.config.jax_num_cpu_devices < 0  # type: ignore[attr-defined]


def split_last(function: Callable[..., Any], mesh: jax.sharding.Mesh) -> Callable[..., Any]:
    """Each device gets a share of the rows of the last argument, and gives those of the result."""

    def mapped(*arguments: Any) -> Any:
        specs = (*[jax.P()] * (len(arguments) - 1), jax.P(AXIS))
        # A loop whose carry starts from a constant does not pass the check of varying axes.
        options: Any = {"in_specs": specs, "out_specs": jax.P(AXIS), "check_vma": False}
        return jax.shard_map(function, mesh=mesh, **options)(*arguments)

    return mapped


def num_cores() -> int:
    """Those that this process may run on, or fewer if its quota of CPU time is lower."""
    process = psutil.Process()
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()
    return math.ceil(min(cores, cgroups.cores()))


def accelerator_bytes() -> int | None:
    """The memory that JAX may use on each accelerator. None on a CPU."""
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")


def require_memory(needed: float, what: str, advice: str, free: float | None = None) -> None:
    """Refuses work that needs more bytes than are free, by default on the host."""
    if free is None:
        free = min(psutil.virtual_memory().available, cgroups.free_bytes())
    if needed > free:
        raise InputError(
            f"{what} would need about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB "
            f"is free. {advice}"
        )
