"""Compiling the loop once, and calling it on every device for each chunk of realisations."""

import dataclasses
import functools
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from threadpoolctl import threadpool_limits

from jaxsel.engine import cluster, devices
from jaxsel.engine.checkpoints import Checkpoints
from jaxsel.engine.loop import Outcome, Plan, label_pools
from jaxsel.engine.pools import Problem, Realisations
from jaxsel.engine.results import Runs
from jaxsel.engine.stacking import common_shapes, num_bytes, stack
from jaxsel.errors import require_count
from jaxsel.strategies.contract import Params, Strategy

_CPU_CHUNK_POOLS = 100
_CHUNK_BYTES = 2**28
_TYPICAL_POOLS = 32
_ADVICE = "Lower pool_size, budget, chunk_size or realisations, or sweep fewer values."

Progress = Callable[[str, int], None]
"""Told a strategy's name, and how many more of its realisations are done."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Execution:
    """How a simulation is carried out. None of it changes a result."""

    devices: int | None = None
    chunk_size: int | None = None  # realisations per call; by default what fits
    checkpoints: Path | None = None  # a folder to keep finished chunks in, and to take them from
    progress: Progress = lambda name, done: None

    def __post_init__(self) -> None:
        if self.chunk_size is not None:
            require_count("chunk_size", self.chunk_size)


@functools.partial(
    jax.jit,
    static_argnames=("plan", "mesh", "pools_at_once"),
    compiler_options={"xla_cpu_prefer_vector_width": 512},  # XLA leaves half of AVX-512 idle
)
def label_on_mesh(
    plan: Plan, mesh: Mesh, pools_at_once: int | None, params: Params, problems: Problem
) -> Outcome:
    """`label_pools`, with the realisations shared out over the devices."""
    on_device = functools.partial(label_pools, plan, pools_at_once=pools_at_once)
    return devices.split_last(on_device, mesh)(params, problems)


def run(strategy: Strategy, realisations: Realisations, execution: Execution) -> Runs:
    """Runs every variant on every realisation."""
    started, advance = time.perf_counter(), functools.partial(execution.progress, strategy.name)
    advance(0)
    protocol, mesh = realisations.protocol, devices.mesh(execution.devices)
    plan = Plan.of(strategy, protocol, realisations.collection.num_classes)
    total, first = protocol.realisations, realisations.problem(0, strategy)
    room = devices.accelerator_bytes()
    most = min(
        total if room else max(_CPU_CHUNK_POOLS, 4 * mesh.size), _CHUNK_BYTES // num_bytes(first)
    )
    size = even_chunk(total, execution.chunk_size or most, mesh.size)

    # All chunks get one shape. Going backwards leaves the first chunk in the cache.
    problem = functools.lru_cache(size)(lambda number: realisations.problem(number, strategy))
    typical = dataclasses.replace(realisations, protocol=dataclasses.replace(protocol, seed=0))
    sample = functools.partial(typical.problem, strategy=strategy) if protocol.seed else problem
    shapes = common_shapes(
        map(problem, reversed(range(total))), map(sample, range(min(total, _TYPICAL_POOLS)))
    )

    compiling = time.perf_counter()
    executable, size = _compile(plan, mesh, shapes, total, size)
    compile_seconds = time.perf_counter() - compiling

    outcome = jax.tree.map(
        lambda leaf: np.zeros((total, *leaf.shape[1:]), leaf.dtype), executable.out_info
    )
    is_done, checkpoints = np.zeros(total, bool), None
    if execution.checkpoints and cluster.is_first():
        inputs = realisations.collection.sha256, protocol, strategy.name, strategy.params, first
        checkpoints = Checkpoints(execution.checkpoints, inputs)
        checkpoints.restore(is_done, outcome)
    if cluster.from_first(np.array(is_done.any())):
        is_done, outcome = cluster.from_first((is_done, outcome))
        advance(int(is_done.sum()))

    waiting = np.flatnonzero(~is_done)
    for start in range(0, len(waiting), size):
        numbers = waiting[start : start + size]
        chunk = _place(problem, numbers.tolist(), shapes, size, mesh)
        # Every core has its own pools, and spinning BLAS threads would triple the time.
        with threadpool_limits(1):
            part = cluster.gathered(jax.block_until_ready(executable(strategy.params, chunk)))
        for whole, rows in zip(jax.tree.leaves(outcome), jax.tree.leaves(part), strict=True):
            whole[numbers] = rows[: len(numbers)]
        if checkpoints:
            checkpoints.save(numbers, outcome)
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


def even_chunk(total: int, most: int, num_devices: int) -> int:
    """Realisations per call: chunks of even size, which the devices share evenly."""
    num_chunks = -(-total // max(most, num_devices))
    return -(-total // (num_chunks * num_devices)) * num_devices


def _compile(
    plan: Plan, mesh: Mesh, shapes: Problem, total: int, size: int
) -> tuple[jax.stages.Compiled, int]:
    """The loop for chunks of this size, or of the size that fits half of an accelerator."""
    room, sharding = devices.accelerator_bytes(), NamedSharding(mesh, PartitionSpec(devices.AXIS))
    chunk = jax.tree.map(lambda s: s.update(shape=(size, *s.shape), sharding=sharding), shapes)
    pools_at_once = size // mesh.size if room else None
    lowered = label_on_mesh.lower(plan, mesh, pools_at_once, plan.strategy.params, chunk)
    executable, name = lowered.compile(), plan.strategy.name
    usage: Any = executable.memory_analysis()
    working = usage.temp_size_in_bytes + 3 * usage.argument_size_in_bytes if usage else 0
    if room and working > room / 2 and size > mesh.size:
        smaller = even_chunk(total, int(0.4 * size * room / working), mesh.size)
        return _compile(plan, mesh, shapes, total, min(smaller, size - mesh.size))

    results = num_bytes(lowered.out_info) * total / size
    if room:
        devices.require_memory(working, name, _ADVICE, free=room)
    devices.require_memory(results + (not room) * working * len(mesh.local_devices), name, _ADVICE)
    return executable, size


def _place(
    problem: Callable[[int], Problem],
    numbers: Sequence[int],
    shapes: Problem,
    size: int,
    mesh: Mesh,
) -> Problem:
    """[size, …] The problems on the devices. Each process prepares its own share alone."""
    share = size // jax.process_count()
    own = numbers[jax.process_index() * share :][:share]
    stacked = stack([problem(number) for number in own], shapes, share)
    sharding = NamedSharding(mesh, PartitionSpec(devices.AXIS))
    return jax.make_array_from_process_local_data(sharding, stacked)
