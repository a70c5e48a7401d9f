"""A selection computes on the CPU, unless JAX_PLATFORMS asks for more.

Its work is small, and JAX would take three quarters of a GPU's memory for it, or lock a TPU.
"""

import contextlib
import os
import sys
from collections.abc import Iterator


def without_accelerators() -> contextlib.AbstractContextManager[None]:
    """If JAX is first imported within this, it never starts an accelerator."""
    return contextlib.nullcontext() if "jax" in sys.modules else _by_default("JAX_PLATFORMS", "cpu")


@contextlib.contextmanager
def on_cpu() -> Iterator[None]:
    """For a process that may use accelerators itself."""
    import jax  # which is slow to import

    with _by_default("XLA_PYTHON_CLIENT_PREALLOCATE", "false"):
        jax.devices()  # The first call starts the backends, which read the environment then.
    if os.environ.get("JAX_PLATFORMS") or "cpu" not in (
        jax.config.values["jax_platforms"] or "cpu"
    ):
        yield
        return
    with jax.default_device(jax.local_devices(backend="cpu")[0]):
        yield


@contextlib.contextmanager
def _by_default(variable: str, value: str) -> Iterator[None]:
    """It ends with the block, so that no later process inherits it."""
    is_set = variable in os.environ
    os.environ.setdefault(variable, value)
    try:
        yield
    finally:
        if not is_set:
            os.environ.pop(variable, None)
