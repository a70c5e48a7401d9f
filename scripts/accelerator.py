"""Checks JAX's default backend against the CPU, and times it. See docs/methods/accelerators.md.

    python scripts/benchmark.py accelerator

Without an accelerator, the CPU stands in: it runs the pools side by side, as an accelerator does.
"""

import contextlib
import dataclasses
import faulthandler
import functools
import multiprocessing
import platform
import statistics
import sys
import time
import traceback
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import agreement
import jax
import numpy as np
from threadpoolctl import threadpool_limits

import jaxsel
from jaxsel.data.collection import Collection
from jaxsel.data.simulated import Recipe, generate
from jaxsel.data.stand_ins import STAND_INS
from jaxsel.engine.loop.plan import Plan
from jaxsel.engine.pools import Realisations
from jaxsel.engine.protocol import Protocol
from jaxsel.engine.results.result import Result
from jaxsel.engine.runtime import devices, padding
from jaxsel.engine.runtime.dispatch import label_on_mesh
from jaxsel.strategies.model_picker import model_picker
from jaxsel.strategies.registry import STRATEGIES

TABLES = Path("outputs/accelerator.md")
_SECONDS = 420  # no timing starts that would probably end later
_STALL_SECONDS = 300  # without a new line; Python cannot interrupt a call that hangs
_MOST_WORKERS = 6
_MOST_CHANGED = 0.05  # of the runs, by the near-ties of another layout


class Check(NamedTuple):
    strategy: str
    collection: str  # a key of `_collections`
    settings: dict[str, Any]  # of the protocol

    @property
    def name(self) -> str:
        shown = (f"{key}={self.settings[key]}" for key in _NAMED_KEYS if key in self.settings)
        name = " ".join([self.strategy, *shown])
        if not self.is_traced:
            return f"{name}, stopping early"
        return name if "budget" in self.settings else f"{name}, whole pools"

    @property
    def is_traced(self) -> bool:
        return self.settings["trace"]


_NAMED_KEYS = "metric", "batch"


class Grid(NamedTuple):
    """Model Picker's 15 values of ε, on pools of 1,000 items from a simulated collection."""

    collection: str
    realisations: int
    pools_at_once: tuple[int | None, ...]  # on each device; None is the CPU's own layout


_GRIDS = (
    Grid("cifar10_high", 100, (100, 50, 20, 5)),
    Grid("imagenet_pytorch", 1000, (1000, 250, 50)),
)
_GRIDS_ON_CPU = Grid("cifar10_high", 100, (None, 10, 2)), Grid("imagenet_pytorch", 20, (None, 10))


def accelerator() -> Iterator[str]:
    """Every strategy on the default backend against the CPU, and the grid's compiled call."""
    started, faults, lines = time.perf_counter(), list[str](), list[str]()
    _configure()
    TABLES.parent.mkdir(exist_ok=True)
    for line in _report(started, faults):
        faulthandler.dump_traceback_later(_STALL_SECONDS, exit=True)
        lines.append(line)
        TABLES.write_text("\n".join([*lines, ""]), "utf-8")  # each time, in case a driver crashes
        yield line
    faulthandler.cancel_dump_traceback_later()
    yield f"The tables are in {TABLES}."
    if faults:
        sys.exit(1)


def _report(started: float, faults: list[str]) -> Iterator[str]:
    is_cpu = jax.default_backend() == "cpu"
    yield (
        f"{jax.device_count()} × {jax.devices()[0].device_kind}, JAX {jax.__version__}, "
        f"Python {platform.python_version()}. All collections are simulated."
    )
    if is_cpu:
        yield "**JAX found no accelerator.** The CPU stands in, with the pools side by side."
    yield ""
    with _as_accelerator() if is_cpu else contextlib.nullcontext():
        yield from _agreement_table(faults)
    yield ""
    yield from _timing_table(_GRIDS_ON_CPU if is_cpu else _GRIDS, started + _SECONDS, faults)
    yield ""
    passed = "Passed, on the CPU alone" if is_cpu else "Passed"
    verdict = f"FAILED: {'; '.join(faults)}" if faults else passed
    yield f"{verdict}. It took {time.perf_counter() - started:.0f} s."


def _configure(platforms: str | None = None) -> None:
    if platforms:
        jax.config.update("jax_platforms", platforms)
    else:
        devices.make_cores_devices()
    jax.config.update("jax_enable_compilation_cache", False)  # compiling is timed too


@contextlib.contextmanager
def _as_accelerator() -> Iterator[None]:
    """The engine takes any device that reports its memory for an accelerator."""
    with mock.patch.object(devices, "accelerator_bytes", return_value=2**32) as asked:
        yield
    assert asked.called, "The CPU was compared with itself."


def _checks() -> list[Check]:
    """A check without a trace follows the same one with it, which finds its near-ties."""
    short = {"realisations": 12, "budget": 40, "trace": True}
    shorter = short | {"realisations": 6, "pool_size": 60, "budget": 20}  # CODA's steps are slow
    graded = short | {"realisations": 8, "pool_size": 100, "budget": 400}
    whole = {"realisations": 40, "pool_size": 120}
    checks = []
    for name, build in STRATEGIES.items():
        if name in ("model_picker", "bayes_picker"):
            checks += [Check(name, "votes", whole | {"trace": trace}) for trace in (True, False)]
        elif build().takes_grades:
            checks.append(Check(name, "grades", graded))
        else:
            checks.append(Check(name, "votes", shorter if name == "coda" else short))
    checks += [
        Check("uniform", "grades", graded),
        Check("coda", "probabilities", shorter),
        Check("bayes_picker", "probabilities", short | {"batch": 4}),
        Check("bayes_picker", "votes", short | {"metric": "macro_f1"}),
        Check("bayes_picker", "numbers", short | {"metric": "mae"}),
        Check("random", "probabilities", short | {"metric": "log_loss"}),
    ]
    return checks


@functools.cache
def _collections() -> dict[str, Collection]:
    accuracies = (0.6, 0.72, 0.78, 0.82), (0.88, 0.87)
    votes = generate("votes", Recipe(2000, 20, 6, *accuracies, 0.6, 0.6, 0.2))
    rng, shape = np.random.default_rng(0), votes.predictions.shape
    doubts = rng.dirichlet(np.ones(votes.num_classes), shape)
    sureness = rng.uniform(0.55, 0.95, (*shape, 1))
    one_hot = np.eye(votes.num_classes)[votes.predictions]
    probabilities = sureness * one_hot + (1 - sureness) * doubts
    truth = rng.normal(size=votes.num_items)
    errors = rng.normal(size=shape) * np.linspace(0.5, 1, votes.num_models)
    assert votes.labels is not None
    # With grades of 0 or 1, models tie exactly in most runs, and little would be compared.
    grades = probabilities[np.arange(votes.num_items), :, votes.labels]
    return {
        "votes": dataclasses.replace(votes, default_pool_size=300),
        "probabilities": dataclasses.replace(
            votes, probabilities=probabilities.astype(np.float16), default_pool_size=300
        ),
        "numbers": _loaded(predictions=truth[:, None] + errors, labels=truth),
        "grades": _loaded(scores=grades, scale=np.array([0.0, 1.0])),
    }


def _loaded(**arrays: np.ndarray) -> Collection:
    return dataclasses.replace(jaxsel.load(arrays), source="simulated", default_pool_size=300)


def _simulate(check: Check, devices: int | None = None) -> Result:
    collection = _collections()[check.collection]
    return jaxsel.simulate(collection, check.strategy, devices=devices, **check.settings)


def _agreement_table(faults: list[str]) -> Iterator[str]:
    yield from _heading(
        "Check", "On", "Runs", "Picks compared", "Score error", "Near-ties", "Summary", "Verdict"
    )
    # Nearly all of the time goes into compiling, which each worker does on a core of its own.
    checks, workers = _checks(), min(max(devices.num_cores() // 2, 1), _MOST_WORKERS)
    spawn, traced = multiprocessing.get_context("spawn"), None
    with (
        ProcessPoolExecutor(workers, spawn, _configure, ("cpu",)) as cpu,
        ThreadPoolExecutor(workers) as backend,
        contextlib.ExitStack() as on_exit,
    ):
        for pool in (cpu, backend):
            on_exit.callback(pool.shutdown, cancel_futures=True)  # or Ctrl-C would wait for all
        jobs = [(backend.submit(_simulate, c), cpu.submit(_simulate, c, 1)) for c in checks]
        for check, (on_backend, on_cpu) in zip(checks, jobs, strict=True):
            try:
                ours, theirs = on_backend.result(), on_cpu.result()
            except Exception as error:  # the other checks still say how far the trouble goes
                traceback.print_exception(error)
                faults.append(check.name)
                verdict = f"FAILED: {type(error).__name__}"
                yield _row(check.name, check.collection, "", "", "", "", "", verdict)
                traced = None
                continue
            if check.is_traced:
                found = traced = agreement.of_traces(ours, theirs, _has_exact_leader(check))
            elif traced:
                found = agreement.of_curves(ours, theirs, traced)
            else:
                continue  # it has just failed with a trace
            if found.faults:
                faults.append(check.name)
            yield _row(
                check.name,
                check.collection,
                found.near_ties.size,
                "" if found.picks is None else f"{found.picks:,}",
                "" if found.score_error is None else f"{found.score_error:.0e}",
                found.near_ties.sum(),
                "differs" if agreement.differing_figures(ours, theirs) else "same",
                f"FAILED: {'; '.join(found.faults)}" if found.faults else "agrees",
            )


def _has_exact_leader(check: Check) -> bool:
    counts_hits = check.collection != "grades" and "metric" not in check.settings
    return counts_hits and not STRATEGIES[check.strategy]().recommend


def _timing_table(grids: tuple[Grid, ...], deadline: float, faults: list[str]) -> Iterator[str]:
    yield from _heading("Grid", "Pools at once", "Compiling", "Call", "Memory", "Runs that differ")
    for grid in grids:
        name, first, longest = f"{grid.collection}, 15 ε × {grid.realisations:,}", None, 0.0
        if time.perf_counter() > deadline:
            yield _row(name, "", "", "out of time", "", "")
            continue
        plan, mesh, arguments = _prepared(grid)
        share = -(-grid.realisations // mesh.size)
        for at_once in dict.fromkeys(each and min(each, share) for each in grid.pools_at_once):
            layout, started = at_once or "1, as a CPU runs", time.perf_counter()
            if started + longest > deadline:
                yield _row(name, layout, "", "out of time", "", "")
                continue
            call = label_on_mesh.lower(plan, mesh, at_once, *arguments).compile()
            compiling, memory = f"{time.perf_counter() - started:.1f} s", _working_bytes(call)
            if memory > 0.8 * (devices.accelerator_bytes() or np.inf):
                yield _row(name, layout, compiling, "does not fit", f"{memory / 1e6:,.0f} MB", "")
                continue
            seconds, models = _timed(call, arguments)
            first = models if first is None else first
            differs = (models != first)[: grid.realisations].any(axis=-1)
            if differs.mean() > _MOST_CHANGED:
                faults.append(f"{name} with {layout} pools at once")
            longest = max(longest, time.perf_counter() - started)
            cells = compiling, f"{seconds:.3f} s", f"{memory / 1e6:,.0f} MB", differs.sum()
            yield _row(name, layout, *cells)


def _prepared(grid: Grid) -> tuple[Plan, jax.sharding.Mesh, tuple[Any, Any]]:
    """The grid's parameters and pools, already on the devices."""
    collection, strategy = generate(grid.collection, STAND_INS[grid.collection]), model_picker()
    pools = Realisations(collection, Protocol.of(collection, realisations=grid.realisations))
    problems = [pools.problem(number, strategy) for number in range(grid.realisations)]
    mesh, shapes = devices.mesh(), padding.common_shapes(problems, problems[:32])
    stacked = padding.stack(problems, shapes, -(-len(problems) // mesh.size) * mesh.size)
    placed = jax.device_put(stacked, jax.NamedSharding(mesh, jax.P(devices.AXIS)))
    return Plan.of(strategy, pools), mesh, (strategy.params, placed)


def _working_bytes(call: jax.stages.Compiled) -> int:
    usage: Any = call.memory_analysis()
    return usage.temp_size_in_bytes + usage.argument_size_in_bytes if usage else 0


def _timed(call: jax.stages.Compiled, arguments: tuple[Any, Any]) -> tuple[float, np.ndarray]:
    """The median of up to five calls, and the recommended models [R, V, B + 1]."""
    seconds: list[float] = []
    with threadpool_limits(1):
        while len(seconds) < 5 and sum(seconds) < 5:
            started = time.perf_counter()
            outcome = jax.block_until_ready(call(*arguments))
            seconds.append(time.perf_counter() - started)
    return statistics.median_low(seconds), np.asarray(outcome.recommendations.model)


def _heading(*names: str) -> list[str]:
    return [_row(*names), "|---" * len(names) + "|"]


def _row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"
