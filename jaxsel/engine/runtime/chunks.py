"""Work in chunks of rows, which are kept on disk so that a run that was killed can go on."""

import dataclasses
import hashlib
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np
from threadpoolctl import threadpool_limits

from jaxsel.engine.runtime import cluster, devices
from jaxsel.errors import naming, require_count
from jaxsel.files import staged
from jaxsel.formats.array_files import read_npz

FORMAT = 1

Progress = Callable[[str, int], None]
"""It is told a job's name, and how many more of its rows are done."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Execution:
    """How work is carried out. None of it changes a result."""

    devices: int | None = None
    chunk_size: int | None = None  # realisations per call; by default what fits
    checkpoints: Path | None = None  # a folder to keep finished chunks in, and to take them from
    progress: Progress = lambda name, done: None
    compiles_ahead: bool = False  # on other threads, which a caller's JAX contexts would not reach

    def __post_init__(self) -> None:
        if self.chunk_size is not None:
            require_count("chunk_size", self.chunk_size)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Chunked:
    """A job whose rows do not depend on each other."""

    name: str  # for the progress bar
    inputs: Any  # a pytree of all that decides the result, which identifies its stored chunks
    rows: int
    size: int  # rows in a chunk
    shapes: Any  # a pytree with the shape and type of a chunk's results
    compute: Callable[[np.ndarray], Any]  # from the numbers of up to `size` rows to their results

    def run(self, execution: Execution) -> Any:
        """The results of all rows, in NumPy."""
        whole = jax.tree.map(lambda s: np.zeros((self.rows, *s.shape[1:]), s.dtype), self.shapes)
        is_done, stored = np.zeros(self.rows, bool), None
        if execution.checkpoints and cluster.is_first():
            stored = _Checkpoints(execution.checkpoints, self.inputs)
            stored.restore(is_done, whole)
        if cluster.from_first(np.array(is_done.any())):
            is_done, whole = cluster.from_first((is_done, whole))
            execution.progress(self.name, int(is_done.sum()))

        waiting = np.flatnonzero(~is_done)
        chunks = [waiting[start : start + self.size] for start in range(0, len(waiting), self.size)]
        # Every core has its own rows, and spinning BLAS threads would triple the time.
        with threadpool_limits(1):
            parts = side_by_side(self._result, chunks, devices.threads(execution.devices))
            for numbers, part in zip(chunks, parts, strict=True):
                for leaf, rows in zip(jax.tree.leaves(whole), jax.tree.leaves(part), strict=True):
                    leaf[numbers] = rows[: len(numbers)]
                if stored:
                    stored.save(numbers, whole)
                execution.progress(self.name, len(numbers))
        return whole

    def _result(self, numbers: np.ndarray) -> Any:
        return cluster.gathered(jax.block_until_ready(self.compute(numbers)))


def side_by_side(function: Callable[[Any], Any], inputs: Sequence, threads: int) -> Generator:
    """`map` on so many threads. A single thread works only when its next result is asked for."""
    if threads == 1:
        yield from map(function, inputs)
        return
    has_x64 = jax.config.jax_enable_x64  # type: ignore[attr-defined]

    def result(each: Any) -> Any:
        with jax.enable_x64(has_x64):  # the caller may have set it for its own thread alone
            return function(each)

    workers = ThreadPoolExecutor(threads)
    try:
        yield from workers.map(result, inputs)
    finally:
        workers.shutdown(wait=False, cancel_futures=True)  # Ctrl-C should not wait for them


def even_chunk(total: int, most: int, num_devices: int, threads: int = 1) -> int:
    """Rows per call: chunks of even size, which the devices and the threads share evenly."""
    num_chunks = -(-total // (max(most, num_devices) * threads)) * threads
    return -(-total // (num_chunks * num_devices)) * num_devices


class _Checkpoints:
    """The stored chunks of one job, which a digest of its inputs tells from any other's."""

    def __init__(self, folder: Path, inputs: Any) -> None:
        digest = hashlib.sha256()
        for leaf in jax.tree.leaves(inputs):
            digest.update(leaf.tobytes() if isinstance(leaf, np.ndarray) else repr(leaf).encode())
        self._folder, self._name = folder, digest.hexdigest()[:20]

    def save(self, numbers: np.ndarray, whole: Any) -> None:
        """Stores these rows of the results."""
        rows = (leaf[numbers] for leaf in jax.tree.leaves(whole))
        with staged(self._folder) as scratch:
            file = scratch / f"{self._name}-{numbers[0]}.npz"
            np.savez(file, *rows, format=FORMAT, numbers=numbers)

    def restore(self, is_done: np.ndarray, whole: Any) -> None:
        """Fills in the stored rows of the results, and marks them."""
        for file in self._folder.glob(f"{self._name}-*.npz"):
            with naming(file):
                arrays = read_npz(file, None, FORMAT)
            is_done[arrays["numbers"]] = True
            for place, leaf in enumerate(jax.tree.leaves(whole)):
                leaf[arrays["numbers"]] = arrays[f"arr_{place}"]
