"""Where the loop runs, and how much fits there."""

import contextlib

import jax
import numpy as np
import psutil

from jaxsel.errors import InputError, require_count

AXIS = "realisations"


def mesh(devices: int | None = None) -> jax.sharding.Mesh:
    """So many devices in a row. By default every accelerator, or one device per CPU core.

    XLA's own threads gain nothing on loops this small, so each core becomes a device. That is
    possible only before JAX has computed anything.
    """
    if devices is not None:
        require_count("devices", devices)
    if jax.config.jax_num_cpu_devices < 0:  # type: ignore[attr-defined]
        with contextlib.suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", devices or num_cores())
    found = jax.devices()
    if devices and devices > len(found):
        raise InputError(f"devices is {devices}, but JAX has {len(found)} in this process.")
    return jax.sharding.Mesh(np.array(found[:devices]), (AXIS,))


def num_cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()


def require_memory(needed: float, what: str, advice: str) -> None:
    """Refuses work that needs more bytes than the host has free."""
    free = psutil.virtual_memory().available
    if needed > free:
        raise InputError(
            f"{what} would need about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB "
            f"is free. {advice}"
        )
