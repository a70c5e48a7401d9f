"""What the processes of a run on several machines tell each other."""

from typing import Any

import jax
from jax.experimental import multihost_utils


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
