"""How the benchmark times a process, a compiled call and a single step."""

import compileall
import dataclasses
import json
import math
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from jaxsel.data.collection import Collection
from jaxsel.engine.loop.plan import Plan
from jaxsel.engine.pools import Realisations, true_oracle
from jaxsel.engine.protocol import Protocol
from jaxsel.engine.runtime import devices, padding
from jaxsel.engine.runtime.chunks import Execution
from jaxsel.engine.runtime.dispatch import label_on_mesh
from jaxsel.loader import by_name
from jaxsel.strategies import model_picker
from jaxsel.strategies.contract import Strategy
from jaxsel.trials.benchmarks import Benchmark
from jaxsel.trials.study import run_study


class Timing(NamedTuple):
    seconds: float
    gigabytes: float  # or NaN, if the memory was not measured

    def __str__(self) -> str:
        memory = "" if math.isnan(self.gigabytes) else f", {self.gigabytes:.2f} GB"
        return f"{self.seconds:.2f} s{memory}"


def ratio(slow: Sequence[float], fast: Sequence[float], style: str = ".2f") -> str:
    ratios = sorted(a / b for a, b in zip(slow, fast, strict=True))
    return f"{statistics.median(ratios):{style}}× [{ratios[0]:{style}}–{ratios[-1]:{style}}]"


def process(*arguments: object, cache: str | None = None, tree: str | None = None) -> Timing:
    """One run of Python. Without the folder of a cache, it compiles everything.

    It finds jaxsel in the folder `tree`, if one is given, with the bytecode of an installation.
    """
    compileall.compile_dir(Path(tree or Path(__file__).parent.parent, "jaxsel"), quiet=2)
    with tempfile.TemporaryDirectory() as folder:
        # A child's peak memory starts at its parent's, so a small go-between starts it.
        watch = (
            "import resource, subprocess, sys, time; started = time.perf_counter();"
            "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
            "print([time.perf_counter() - started, resource.getrusage(-1).ru_maxrss])"
        )
        done = subprocess.run(
            [sys.executable, "-c", watch, sys.executable, *map(str, arguments)],
            env=os.environ | {"JAX_COMPILATION_CACHE_DIR": cache or folder},
            cwd=tree,
            capture_output=True,
            text=True,
        )
    if done.returncode:
        sys.exit(done.stderr)
    seconds, peak = json.loads(done.stdout)
    return Timing(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9)


def experiment(*overrides: str, cache: str | None = None, tree: str | None = None) -> Timing:
    """`python -m jaxsel.run`, without figures unless they are asked for."""
    with tempfile.TemporaryDirectory() as folder:
        settings = f"hydra.run.dir={folder}", "plots=false", *overrides
        return process("-m", "jaxsel.run", *settings, cache=cache, tree=tree)


def on_cores(cores: int, function: Callable[..., float], *arguments: Any) -> float:
    """Calls the function in a process that is confined to so many cores."""
    this = psutil.Process()
    allowed = this.cpu_affinity()
    this.cpu_affinity(allowed[:cores])
    try:
        with multiprocessing.get_context("spawn").Pool(1) as worker:
            return worker.apply(function, arguments)
    finally:
        this.cpu_affinity(allowed)


def grid_seconds(name: str, settings: dict[str, Any], strategy: Strategy | None = None) -> float:
    """Of the compiled call alone, by default for Model Picker's grid."""
    collection, strategy = by_name(name), strategy or model_picker.model_picker()
    devices.make_cores_devices()
    protocol, mesh = Protocol.of(collection, **settings), devices.mesh()
    pools = Realisations(collection, protocol, true_oracle)
    problems = [pools.problem(number, strategy) for number in range(protocol.realisations)]
    shapes = padding.common_shapes(problems, problems[:32])
    count = -(-len(problems) // mesh.size) * mesh.size
    arguments = strategy.params, padding.stack(problems, shapes, count)
    plan = Plan.of(strategy, pools)
    call = label_on_mesh.lower(plan, mesh, None, *arguments).compile()
    with threadpool_limits(1):
        return _seconds(call, *arguments)


def grid_flops(name: str, settings: dict[str, Any]) -> float:
    """In the matrix products of that call: two for each multiplication, counted as it runs."""
    strategy, steps = model_picker.model_picker(), []

    def score(votes: model_picker.Votes, *rest: Any) -> jax.Array:
        flops = 2 * len(strategy.variants) * (2 * votes.members.size + votes.alone.size)
        jax.debug.callback(lambda: steps.append(flops))
        return model_picker.score(votes, *rest)

    grid_seconds(name, settings, dataclasses.replace(strategy, score=score))
    jax.effects_barrier()
    return sum(steps)


def flops_per_second(size: int = 4096) -> float:
    """Of a large float32 product: the best of NumPy's and JAX's."""
    matrix = np.random.default_rng(0).random((size, size), np.float32)
    products = (np.matmul, matrix), (jax.jit(jax.numpy.matmul), jax.device_put(matrix))
    return 2 * size**3 / min(_seconds(f, x, x) for f, x in products for _ in range(3))


def step_seconds(strategy: Strategy, collection: Collection) -> float:
    """The slowest of six steps on the whole collection, since not every step refits."""
    assert strategy.init and collection.labels is not None
    score: Any = strategy.score
    update: Any = strategy.update
    refit = strategy.refit or (lambda data, params, state: state)

    @jax.jit
    def step(data: Any, labels: jax.Array, state: Any) -> Any:
        item = score(data, {}, state).argmax()
        return refit(data, {}, update(data, {}, state, item, labels[item]))

    fixed = jax.device_put((strategy.prepare(collection.pool()), collection.labels))
    state = jax.jit(strategy.init)(fixed[0], {}, jax.random.key(0))
    seconds = []
    for _ in range(8):
        started = time.perf_counter()
        state = jax.block_until_ready(step(*fixed, state))
        seconds.append(time.perf_counter() - started)
    return max(seconds[2:])  # the first ones compile


def tpe_seconds(table: Benchmark, trials: int, repetitions: int) -> float:
    """With tracing and compilation."""
    jax.config.update("jax_enable_compilation_cache", False)
    devices.make_cores_devices()
    return _seconds(run_study, table, ["tpe"], [trials], repetitions, 0, Execution())


def _seconds(function: Callable[..., Any], *arguments: Any) -> float:
    started = time.perf_counter()
    jax.block_until_ready(function(*arguments))
    return time.perf_counter() - started
