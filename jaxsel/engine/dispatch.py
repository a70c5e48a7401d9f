"""Compiling the loop once, and calling it on every device for each chunk of realisations."""

import functools
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from threadpoolctl import threadpool_limits

from jaxsel.engine.devices import AXIS, require_memory
from jaxsel.engine.loop import Outcome, Plan, label_pools
from jaxsel.engine.pools import Problem, Realisations
from jaxsel.engine.results import Runs
from jaxsel.engine.stacking import common_shapes, num_bytes, stack
from jaxsel.strategies.contract import Params, Strategy

_CHUNK_POOLS = 100
_CHUNK_BYTES = 2**28


@functools.partial(jax.jit, static_argnames=("plan", "mesh"))
def label_on_mesh(plan: Plan, mesh: Mesh, problems: Problem, params: Params) -> Outcome:
    """`label_pools`, with the realisations shared out over the devices."""
    return jax.shard_map(
        functools.partial(label_pools, plan),
        mesh=mesh,
        in_specs=(PartitionSpec(AXIS), PartitionSpec()),
        out_specs=PartitionSpec(AXIS),
        check_vma=False,
    )(problems, params)


def run(
    strategy: Strategy, realisations: Realisations, mesh: Mesh, advance: Callable[[int], None]
) -> Runs:
    """Runs every variant on every realisation, and tells `advance` how many more are done."""
    started = time.perf_counter()
    advance(0)
    total = realisations.protocol.realisations
    plan = Plan.of(strategy, realisations.protocol, realisations.collection.num_classes)
    first = realisations.problem(0, strategy)
    size = _chunk_size(total, num_bytes(first), mesh.size)

    # All chunks get one shape. Going backwards leaves the first chunk in the cache.
    problem = functools.lru_cache(size)(lambda number: realisations.problem(number, strategy))
    shapes = common_shapes(map(problem, reversed(range(total))))
    sharding = NamedSharding(mesh, PartitionSpec(AXIS))
    chunk_shapes = jax.tree.map(
        lambda leaf: leaf.update(shape=(size, *leaf.shape), sharding=sharding), shapes
    )

    compiling = time.perf_counter()
    lowered = label_on_mesh.lower(plan, mesh, chunk_shapes, strategy.params)
    executable = lowered.compile()
    compile_seconds = time.perf_counter() - compiling
    _require_room(strategy, executable, mesh, num_bytes(lowered.out_info) * total / size)

    outcome = jax.tree.map(
        lambda leaf: np.empty((total, *leaf.shape[1:]), leaf.dtype), lowered.out_info
    )
    for start in range(0, total, size):
        numbers = range(start, min(start + size, total))
        chunk = jax.device_put(stack([problem(n) for n in numbers], shapes, size), sharding)
        # Every core has its own pools, and spinning BLAS threads would triple the time.
        with threadpool_limits(1):
            part = jax.block_until_ready(executable(chunk, strategy.params))
        for whole, rows in zip(jax.tree.leaves(outcome), jax.tree.leaves(part), strict=True):
            whole[start : numbers.stop] = np.asarray(rows)[: len(numbers)]
        advance(len(numbers))

    picks = outcome.picks
    return Runs(
        strategy=strategy.name,
        variants=strategy.variants,
        recommended=outcome.verdicts.recommended,
        confidence=outcome.verdicts.confidence,
        records=outcome.verdicts.record,
        picks=picks and picks.item,
        scores=picks and picks.score,
        own_stops=(picks.score > 0).cumprod(axis=2).sum(axis=2)
        if picks and strategy.has_own_stop
        else None,
        compile_seconds=compile_seconds,
        run_seconds=time.perf_counter() - started - compile_seconds,
    )


def _chunk_size(total: int, bytes_per_pool: int, num_devices: int) -> int:
    """Realisations per call: chunks of even size, which the devices share evenly."""
    most = max(min(_CHUNK_POOLS, _CHUNK_BYTES // bytes_per_pool), num_devices)
    num_chunks = -(-total // most)
    return -(-total // (num_chunks * num_devices)) * num_devices


def _require_room(
    strategy: Strategy, executable: jax.stages.Compiled, mesh: Mesh, result_bytes: float
) -> None:
    usage: Any = executable.memory_analysis()
    on_host = usage is not None and mesh.devices[0].platform == "cpu"
    working = usage.temp_size_in_bytes + 3 * usage.argument_size_in_bytes if on_host else 0
    require_memory(
        result_bytes + working * mesh.size,
        strategy.name,
        "Lower pool_size, budget or realisations, or sweep fewer values.",
    )
