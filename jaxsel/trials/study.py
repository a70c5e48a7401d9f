"""Many repetitions of each sampler, compiled and shared out over the devices."""

import dataclasses
import functools
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh

from jaxsel.engine.runtime import devices
from jaxsel.engine.runtime.chunks import Chunked, Execution, even_chunk
from jaxsel.errors import InputError, require_count, unknown_name
from jaxsel.trials import gp, space, tpe
from jaxsel.trials.benchmarks import Benchmark

MAX_TRIALS = 1024


class Sampler(NamedTuple):
    sample: Callable[[space.Space, int, jax.Array], jax.Array]
    at_once: int  # repetitions under one vmap on a CPU, such that they fit its cache
    is_nested: bool = True  # a smaller budget's trials are the first of a larger one's


SAMPLERS = {
    "random": Sampler(space.random, 500),
    "latin": Sampler(space.latin, 500, is_nested=False),
    "tpe": Sampler(tpe.tpe, 50),
    "gp_greedy": Sampler(functools.partial(gp.sample, lambda mean, spread: mean), 1),
    "gp_variance": Sampler(functools.partial(gp.sample, lambda mean, spread: spread), 1),
    "gp_ucb": Sampler(functools.partial(gp.sample, lambda mean, spread: mean + 2 * spread), 1),
}


@dataclasses.dataclass(frozen=True)
class Study:
    benchmark: Benchmark
    tried: Mapping[tuple[str, int], np.ndarray]  # [R, T] rows, by sampler and budget
    compile_seconds: float


def run_study(
    benchmark: Benchmark,
    samplers: Iterable[str],
    budgets: Sequence[int],
    repetitions: int,
    seed: int,
    execution: Execution,
) -> Study:
    samplers, budgets = list(dict.fromkeys(samplers)), sorted(set(budgets))
    _require_runnable(samplers, budgets, repetitions, seed)
    compile_seconds, tried = 0.0, dict[tuple[str, int], np.ndarray]()
    for name in samplers:
        sampler = SAMPLERS[name]
        execution.progress(name, 0)
        for trials in budgets[-1:] if sampler.is_nested else budgets:
            rows, seconds = _repeat(name, benchmark, trials, repetitions, seed, execution)
            compile_seconds += seconds
            tried |= {(name, t): rows[:, :t] for t in (budgets if sampler.is_nested else [trials])}
    return Study(benchmark, tried, compile_seconds)


@functools.partial(jax.jit, static_argnames=("sampler", "trials", "mesh"))
def _sample_on_mesh(
    sampler: Sampler, trials: int, mesh: Mesh, table: space.Space, seed: int, numbers: jax.Array
) -> jax.Array:
    def on_device(table: space.Space, seed: int, numbers: jax.Array) -> jax.Array:
        def one(number: jax.Array) -> jax.Array:
            return sampler.sample(table, trials, jax.random.fold_in(jax.random.key(seed), number))

        at_once = len(numbers) if devices.accelerator_bytes() else sampler.at_once
        return jax.lax.map(one, numbers, batch_size=at_once if at_once > 1 else None)

    return devices.split_last(on_device, mesh)(table, seed, numbers)


def _repeat(
    name: str, benchmark: Benchmark, trials: int, total: int, seed: int, execution: Execution
) -> tuple[np.ndarray, float]:
    """[R, T] The rows tried, and the seconds spent on compiling."""
    mesh, sampler = devices.mesh(execution.devices), SAMPLERS[name]
    table = space.Space.of(benchmark)
    size = even_chunk(total, max(sampler.at_once, 5) * mesh.size, mesh.size)
    started = time.perf_counter()
    call = _sample_on_mesh.lower(sampler, trials, mesh, table, seed, np.arange(size)).compile()
    seconds = time.perf_counter() - started

    job = Chunked(
        name=name,
        inputs=(benchmark.sha256, name, trials, total, seed),
        rows=total,
        size=size,
        shapes=jax.ShapeDtypeStruct((size, trials), np.int32),
        compute=lambda numbers: call(table, seed, np.resize(numbers, size)),
    )
    return job.run(execution), seconds


def _require_runnable(
    samplers: Sequence[str], budgets: Sequence[int], repetitions: int, seed: int
) -> None:
    if not (samplers and budgets):
        raise InputError("samplers and trials must each list at least one.")
    for name in set(samplers) - set(SAMPLERS):
        raise unknown_name("samplers", name, SAMPLERS)
    require_count("repetitions", repetitions, least=2)
    require_count("seed", seed, least=0)
    require_count("trials", budgets[0])
    if budgets[-1] > MAX_TRIALS:
        raise InputError(f"trials has {budgets[-1]:,}, and the limit is {MAX_TRIALS:,}.")
    needed = repetitions * (budgets[-1] * (8 * len(samplers) + 64) + 12_000)
    devices.require_memory(needed, f"{repetitions:,} repetitions", "Lower repetitions.")
