"""Compiling the loop once, and calling it on every device for each chunk of realisations."""

import contextlib
import dataclasses
import functools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxsel import executables
from jaxsel.engine.loop.plan import Plan
from jaxsel.engine.loop.program import label_pools
from jaxsel.engine.loop.stage import Outcome
from jaxsel.engine.pools import Problem, Realisations
from jaxsel.engine.results.runs import Runs
from jaxsel.engine.runtime import devices
from jaxsel.engine.runtime.chunks import Chunked, Execution, even_chunk, side_by_side
from jaxsel.engine.runtime.padding import common_shapes, num_bytes, stack
from jaxsel.strategies.contract import Params, Strategy

_CPU_CHUNK_POOLS = 100
_CHUNK_BYTES = 2**28
_KEPT_BYTES = 2**27  # of prepared pools; any others are prepared again for their chunk
_COMPILING_AT_ONCE = 2
_TYPICAL_POOLS = 32
_ADVICE = "Lower pool_size, budget, chunk_size or realisations, or sweep fewer values."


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


class _Ready(NamedTuple):
    """A strategy whose loop is compiled."""

    job: Chunked
    compile_seconds: float


def run_each(
    strategies: Sequence[Strategy], realisations: Realisations, execution: Execution
) -> Iterator[Runs]:
    """Runs every variant of each strategy on every realisation."""
    # Compiling keeps only one core busy, so others may get the later strategies ready meanwhile.
    is_ahead = execution.compiles_ahead and len(strategies) > 1
    get_ready = functools.partial(
        _get_ready, realisations, execution, len(strategies) if is_ahead else 1
    )
    readied = side_by_side(get_ready, strategies, _COMPILING_AT_ONCE if is_ahead else 1)
    with contextlib.closing(readied):
        for strategy in strategies:
            started = time.perf_counter()
            execution.progress(strategy.name, 0)
            job, compile_seconds = next(readied)
            waited = min(compile_seconds, time.perf_counter() - started)
            outcome = job.run(execution)
            yield _as_runs(strategy, outcome, waited, time.perf_counter() - started - waited)


def _get_ready(
    realisations: Realisations, execution: Execution, sharing: int, strategy: Strategy
) -> _Ready:
    """Measures the pools and compiles the loop. So many strategies are `sharing` the memory."""
    protocol, mesh = realisations.protocol, devices.mesh(execution.devices)
    plan = Plan.of(strategy, realisations)
    total, first = protocol.realisations, realisations.problem(0, strategy)
    threads = devices.threads(execution.devices)
    most = total if devices.accelerator_bytes() else max(_CPU_CHUNK_POOLS, 4 * mesh.size * threads)
    most = min(most, _CHUNK_BYTES // num_bytes(first)) // threads
    size = even_chunk(total, execution.chunk_size or most, mesh.size, threads)

    # All chunks get one shape. The pools are measured last to first, so that the cache ends up
    # holding those of the first chunks.
    kept = max(size * threads, _KEPT_BYTES // num_bytes(first)) // sharing
    problem = functools.lru_cache(kept)(lambda n: realisations.problem(n, strategy))
    typical = dataclasses.replace(realisations, protocol=dataclasses.replace(protocol, seed=0))
    sample = functools.partial(typical.problem, strategy=strategy) if protocol.seed else problem
    shapes = common_shapes(
        map(problem, reversed(range(total))), map(sample, range(min(total, _TYPICAL_POOLS)))
    )

    compiling = time.perf_counter()
    executable, size = _compile(strategy.name, plan, mesh, shapes, total, size, threads)

    def compute(numbers: np.ndarray) -> Outcome:
        return executable(strategy.params, _place(problem, numbers.tolist(), shapes, size, mesh))

    job = Chunked(
        name=strategy.name,
        inputs=(realisations.collection.sha256, protocol, strategy.name, strategy.params, first),
        rows=total,
        size=size,
        shapes=executable.out_info,
        compute=compute,
    )
    return _Ready(job, time.perf_counter() - compiling)


def _as_runs(strategy: Strategy, outcome: Any, compile_seconds: float, run_seconds: float) -> Runs:
    recommendations, picks = outcome  # an `Outcome` of NumPy arrays
    return Runs(
        strategy=strategy.name,
        variants=strategy.variants,
        recommended=recommendations.model,
        confidence=recommendations.confidence,
        spent=recommendations.spent,
        records=recommendations.record,
        picks=picks and picks.item,
        scores=picks and picks.score,
        own_stops=(picks.score > 0).cumprod(axis=2).sum(axis=2)
        if picks and strategy.has_own_stop
        else None,
        compile_seconds=compile_seconds,
        run_seconds=run_seconds,
    )


def _compile(
    name: str, plan: Plan, mesh: Mesh, shapes: Problem, total: int, size: int, threads: int
) -> tuple[jax.stages.Compiled, int]:
    """The loop for chunks of this size, or of the size that fits half of an accelerator."""
    room, sharding = devices.accelerator_bytes(), NamedSharding(mesh, PartitionSpec(devices.AXIS))
    chunk = jax.tree.map(lambda s: s.update(shape=(size, *s.shape), sharding=sharding), shapes)
    pools_at_once = size // mesh.size if room else None
    static = plan, mesh, pools_at_once
    executable = executables.compiled(label_on_mesh, static, plan.strategy.params, chunk)
    usage: Any = executable.memory_analysis()
    working = usage.temp_size_in_bytes + 3 * usage.argument_size_in_bytes if usage else 0
    if room and working > room / 2 and size > mesh.size:
        smaller = even_chunk(total, int(0.4 * size * room / working), mesh.size)
        return _compile(name, plan, mesh, shapes, total, min(smaller, size - mesh.size), threads)

    results = num_bytes(executable.out_info) * total / size
    if room:
        devices.require_memory(working, name, _ADVICE, free=room)
    on_host = 0 if room else working * len(mesh.local_devices) * threads
    devices.require_memory(results + on_host, name, _ADVICE)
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
