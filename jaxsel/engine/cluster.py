"""Sharing the hardware: one run on several machines, or several runs on one."""

import os
from typing import Any

import jax
from jax.experimental import multihost_utils

from jaxsel.engine.devices import num_cores
from jaxsel.errors import InputError, require_count


def join(processes: int, coordinator: str | None, process_id: int | None) -> None:
    """Waits for the other processes. Under Slurm, JAX finds what is left None."""
    require_count("processes", processes)
    if processes == 1 or jax.distributed.is_initialized():
        return
    is_given = coordinator is not None and process_id is not None
    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            process_id,
            # Left alone, the coordinator would listen on every interface.
            coordinator_bind_address=coordinator,
            cluster_detection_method="deactivate" if is_given else None,
        )
    except (ValueError, IndexError) as error:
        raise InputError(
            f"processes is {processes}. Outside Slurm, give coordinator=HOST:PORT and a "
            f"process_id from 0 to {processes - 1}. ({error})"
        ) from error


def is_first() -> bool:
    """Whether this is the process that reads and writes the files."""
    return jax.process_index() == 0


def from_first(tree: Any) -> Any:
    """The first process's arrays, on every process."""
    if jax.process_count() == 1:
        return tree
    theirs = multihost_utils.broadcast_one_to_all(tree)
    return jax.tree.map(lambda ours, array: array.astype(ours.dtype), tree, theirs)


def gathered(tree: Any) -> Any:
    """Sharded arrays in NumPy, whole on every process."""
    if jax.process_count() == 1:
        return jax.device_get(tree)
    return multihost_utils.process_allgather(tree, tiled=True)


def take_share(jobs: int) -> int | None:
    """Leaves room for so many jobs at once, and returns the number of devices for this one."""
    if jobs == 1:
        return None
    # JAX would claim three quarters of a GPU for the first job to start.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    os.environ.setdefault("XLA_PYTHON_CLIENT_MEM_FRACTION", f"{0.8 / jobs:.3f}")
    return max(num_cores() // jobs, 1)
