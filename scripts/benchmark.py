"""Measures jaxsel against its targets for speed. docs/methods/speed.md has the figures.

    scripts/py scripts/benchmark.py [SECTION ...]

Each comparison is made side by side, because timings drift on a shared machine. Those of Model
Picker's grid are made in several rounds, and give the median with its range.
"""

import csv
import dataclasses
import itertools
import multiprocessing
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import numpy_baseline
from accelerator import accelerator
from lockstep import lockstep
from release import first_runs, selections, warm_simulations
from timing import (
    Timing,
    experiment,
    flops_per_second,
    grid_flops,
    grid_seconds,
    on_cores,
    process,
    ratio,
    step_seconds,
    tpe_seconds,
)

from jaxsel.data.catalogue import CATALOGUE, data_folder, find
from jaxsel.data.collection import Collection
from jaxsel.data.simulated import Recipe, generate
from jaxsel.engine.runtime.devices import num_cores
from jaxsel.live.selection import Selection
from jaxsel.loader import by_name
from jaxsel.strategies.registry import STRATEGIES
from jaxsel.trials.benchmarks import nats_bench

sys.path.append(str(Path(__file__).parent.parent))  # for experiments/

# How many times faster than NumPy, with a warm cache.
GRID_TARGETS = {
    "pacs": 450,
    "cifar10_high": 1500,
    "imagenet_pytorch": 70_000,
    "imagenet_v2_27": 50_000,
}
MODEL_PICKER = "strategies=[model_picker]"
ROUNDS = 5


def grid() -> Iterator[str]:
    """15 ε × 100 realisations of 1,000 items as a whole process, against the thesis's NumPy."""
    for name, target in GRID_TARGETS.items():
        if name not in CATALOGUE and not find(name):
            yield f"{name}: skipped, not in $JAXSEL_DATA"
            continue
        collection = by_name(name)
        settings, baselines, cold, warm = (f"dataset.name={name}", MODEL_PICKER), [], [], []
        for _ in range(ROUNDS):
            baselines.append(numpy_baseline.seconds_per_grid(collection, 1500, 1000, num_cores()))
            with tempfile.TemporaryDirectory() as cache:
                cold.append(experiment(*settings, cache=cache))
                warm.append(experiment(*settings, cache=cache))
        yield f"{collection.title}: NumPy {statistics.median(baselines):,.0f} s"
        for state, ours in {"cold": cold, f"warm (target {target:,}×)": warm}.items():
            faster = ratio(baselines, [timing.seconds for timing in ours], ",.0f")
            yield f"  {state} {statistics.median_low(ours)}: {faster}"


def release() -> Iterator[str]:
    """Whole processes against those of the latest release, which git must have."""
    yield from warm_simulations(ROUNDS)
    yield from first_runs(ROUNDS)
    similar = [_simulated(19_000 + 400 * number, 30, 7) for number in range(ROUNDS)]
    yield "20,000 × 30 (targets: a cycle 2×, and 3× once sure; a similar pool 3×)"
    yield from (f"  {line}" for line in selections(_simulated(20_000, 30, 7), similar, ROUNDS))
    yield "1,000,000 × 50 (target: a cycle 2×)"
    yield from (f"  {line}" for line in selections(_simulated(1_000_000, 50, 7), [], ROUNDS))


def floor() -> Iterator[str]:
    """The compiled call for 200 labels on 100 pools of cifar10_high, against its products."""
    job = "cifar10_high", {"realisations": 100, "budget": 200, "early_stop": False}
    flops, least, two, one = on_cores(2, grid_flops, *job), [], [], []
    for _ in range(ROUNDS):
        least.append(flops / on_cores(2, flops_per_second))
        two.append(on_cores(2, grid_seconds, *job))
        one.append(on_cores(1, grid_seconds, *job))
    yield f"floor: {flops / 1e9:,.0f} GFLOP in {statistics.median(least):.1f} s"
    yield f"two cores: {statistics.median(two):.1f} s, {ratio(two, least)} the floor (target 1.5×)"
    yield f"one core: {statistics.median(one):.1f} s, {ratio(one, two)} as long (target 1.7×)"


def growth() -> Iterator[str]:
    """Ten times the realisations, and ten times the pool, on cifar10_high."""
    few, many = (experiment(MODEL_PICKER, f"realisations={count}") for count in (100, 1000))
    yield f"100 realisations {few}; 1,000 {many} (target 2 GB)"
    yield f"  {many.seconds / few.seconds:.1f}× the time (target 11×)"
    yield f"  {many.gigabytes / few.gigabytes:.2f}× the memory (target 1.5×)"
    settings = {"realisations": 4 * num_cores(), "budget": 500, "early_stop": False}
    seconds = [
        on_cores(num_cores(), grid_seconds, "cifar10_high", settings | {"pool_size": size})
        for size in (1000, 10_000) * ROUNDS
    ]
    yield f"a step on 10,000 items: {ratio(seconds[1::2], seconds[::2])} one on 1,000 (target 12×)"


def strategies() -> Iterator[str]:
    """100 realisations as a whole process that compiles, and CODA's step."""
    yield f"cifar10_high, with the default strategies: {experiment('plots=true')} (target 25 s)"
    for name in STRATEGIES:
        if name != "coda" and not STRATEGIES[name]().takes_grades:
            timing = experiment("dataset=imagenet_pytorch", f"strategies=[{name}]")
            yield f"imagenet_pytorch, {name}: {timing} (target 60 s)"
    seconds = step_seconds(STRATEGIES["coda"](), _simulated(20_000, 30, 7))
    yield f"a step of CODA, simulated 20,000 × 30 × 7: {seconds:.3f} s (target 1 s)"


def bayes() -> Iterator[str]:
    """Bayes Picker."""
    timing = experiment("dataset=pacs", "strategies=[bayes_picker]")
    yield f"100 realisations of {by_name('pacs').title}: {timing} (target 30 s)"
    seconds = step_seconds(STRATEGIES["bayes_picker"](), _simulated(50_000, 100, 1000))
    yield f"a step, simulated 50,000 × 100 × 1,000: {seconds:.2f} s (target 1 s)"
    if find("imagenet_1189"):
        seconds = step_seconds(STRATEGIES["bayes_picker"](), by_name("imagenet_1189"))
        yield f"a step on imagenet_1189: {seconds:.2f} s (target 5 s)"


def live() -> Iterator[str]:
    """The commands as whole processes, from a simulated CSV file with 7 classes."""
    from live_timing import commands, growth_of_store

    yield f"--help: {process('-m', 'jaxsel', '--help')} (target 0.5 s)"
    for items, models, target in ((20_000, 30, 1.5), (1_000_000, 50, 6)):
        yield f"{items:,} × {models} (target: ask -n 10 in {target} s)"
        yield from (f"  {line}" for line in commands(_simulated(items, models, 7), ROUNDS))
    yield "2,000 × 2,000, cycles of ask -n 10, tell and status (target: 5 KB each, and no slower)"
    yield from (f"  {line}" for line in growth_of_store(_simulated(2000, 2000, 7), ROUNDS))


def page() -> Iterator[str]:
    """The labelling page in Chromium, on simulated data with 7 classes and 2,000 labels."""
    from page_timing import latency

    yield "20,000 × 30 (targets: the first item 5 s, the 95th percentile 100 ms)"
    yield from (f"  {line}" for line in latency(_simulated(20_000, 30, 7), pace=0.5, answers=100))
    yield "1,000,000 × 50 (target: the 95th percentile 300 ms)"
    yield from (f"  {line}" for line in latency(_simulated(1_000_000, 50, 7), pace=2, answers=60))


def crowd() -> Iterator[str]:
    """Ten simulated labellers and `tell`, while the page's server is killed at random."""
    from page_timing import kills

    yield f"{kills(_simulated(20_000, 30, 7))} (target: none lost, counted twice or shared)"


def probabilities() -> Iterator[str]:
    """`ask -n 10` as a whole process with a warm cache, on simulated 100,000 × 30 × 10."""
    from experiments.forecasts import simulated

    scored = dataclasses.replace(simulated(100_000, 30, 10), labels=None)
    versions = {"with": scored, "without": dataclasses.replace(scored, probabilities=None)}
    timings: dict[str, list[Timing]] = {name: [] for name in versions}
    with tempfile.TemporaryDirectory() as folder:
        for name, data in versions.items():
            Selection.start(data, Path(folder, f"{name}.jaxsel"))
        for number, name in itertools.product(range(1 + ROUNDS), versions):
            # A fresh copy, so that no round has the batches of the earlier ones pending.
            store = shutil.copy(Path(folder, f"{name}.jaxsel"), Path(folder, "copy.jaxsel"))
            ask = "ask", store, "-n", 10, "--out", f"{folder}/{name}{number}.csv"
            timings[name].append(process("-m", "jaxsel", *ask, cache=folder))
    for name in versions:
        yield f"{name} probabilities: {statistics.median_low(timings[name][1:])}"
    slow, fast = ([timing.seconds for timing in timings[name][1:]] for name in versions)
    yield f"{ratio(slow, fast)} as long (target 2×)"


def graded() -> Iterator[str]:
    """Bayes Race as a whole process, and `race` with a function that costs nothing."""
    helm, ifeval = (data_folder() / "graded" / f"{n}.npz" for n in ("helm_gsm", "ifeval_450"))
    if not (helm.exists() and ifeval.exists()):
        yield "skipped, as $JAXSEL_DATA/graded lacks helm_gsm or ifeval_450"
        return
    settings = f"dataset.path={helm}", "strategies=[bayes_race]", "realisations=200", "budget=16000"
    with tempfile.TemporaryDirectory() as folder:
        for state in ("cold", "warm"):
            timing = experiment(*settings, "tolerance=1", cache=folder)
            yield f"200 realisations of helm_gsm to 20%, {state}: {timing} (target 20 s)"
        script, store = Path(folder, "lookup.py"), Path(folder, "race.jaxsel")
        script.write_text(_LOOKUP.format(path=str(ifeval)))
        timing = process("-m", "jaxsel", "race", script, "--into", store)
        grades = Selection(store).status().labels
        yield f"a race of 450 models on 541 items, to its stop after {grades:,} grades: {timing}"
        yield f"  {1000 * timing.seconds / grades:.1f} ms a grade (target 5 ms)"

        calls, store = Path(folder, "lookup.calls"), Path(folder, "killed.jaxsel")
        calls.write_text("")
        command = sys.executable, "-m", "jaxsel", "race", script, "--into", store, "--workers", "8"
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as running:
            while calls.stat().st_size < 1234 and running.poll() is None:
                time.sleep(0.01)
            running.kill()
        lost = calls.stat().st_size - len(Selection(store).grades())
        yield f"kill -9 with 8 workers loses {lost} of {calls.stat().st_size:,} calls (target 8)"


_LOOKUP = """
import numpy, pathlib
scores = numpy.load({path!r})["scores"]
items, models = map(range, scores.shape)
calls = pathlib.Path(__file__).with_suffix(".calls").open("ab", buffering=0)

def evaluate(model, item):
    calls.write(b".")
    return scores[item, model]
"""


def references() -> Iterator[str]:
    """`start` as a whole process and the page, on simulated sentences of 24 models, under chrF."""
    from page_timing import typing_latency

    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefghijklmnop"), n)) for n in rng.integers(2, 10, 5000)]
    with tempfile.TemporaryDirectory() as folder:
        for size in (3000, 6000, 12_000):
            truth = rng.choice(words, (size, 1, 25))
            is_wrong = rng.random((size, 24, 25)) < np.linspace(0.2, 0.4, 24)[:, None]
            outputs = np.where(is_wrong, rng.choice(words, is_wrong.shape), truth).tolist()
            rows = ([f"s{n}", *map(" ".join, row)] for n, row in enumerate(outputs))
            table, store = Path(folder, f"{size}.csv"), Path(folder, f"{size}.jaxsel")
            with table.open("w", newline="") as file:
                csv.writer(file).writerows([["item_id", *(f"m{k}" for k in range(24))], *rows])
            timing = process("-m", "jaxsel", "start", table, "--metric", "chrf", "--into", store)
            yield f"start on {size:,} sentences: {timing} (target: 60 s for 3,000, and linear)"
            if size == 3000:
                known = {f"s{n}": " ".join(row[0]) for n, row in enumerate(truth)}
                yield f"  {typing_latency(store, known, pace=1, answers=40)} (target 150 ms)"


def votes() -> Iterator[str]:
    """Bayes Duel on simulated votes: a whole process, and `ask` with `tell` among 100 models."""
    rng, skills = np.random.default_rng(0), np.linspace(-0.6, 0.6, 12)
    with tempfile.TemporaryDirectory() as folder:
        counts = Path(folder, "votes.npz")
        wins = rng.binomial(250, 1 / (1 + np.exp(skills - skills[:, None])))
        np.savez(counts, wins=wins, source="simulated")
        settings = f"dataset.path={counts}", "strategies=[bayes_duel]", "realisations=200"
        for state in ("cold", "warm"):
            timing = experiment(*settings, "budget=2000", "tolerance=2", cache=folder)
            yield f"200 runs of 2,000 votes among 12 models, {state}: {timing} (target 15 s)"
        table = Path(folder, "outputs.csv")
        rows = ([f"q{n}", *(f"{k} on {n}" for k in range(100))] for n in range(200))
        with table.open("w", newline="") as file:
            csv.writer(file).writerows([["item_id", *(f"m{k}" for k in range(100))], *rows])
        selection = Selection.start(table, Path(folder, "pick.jaxsel"), prefer=True)
        seconds = []
        for size in [500] + [1] * 60:
            started = time.perf_counter()
            selection.tell({q.item_id: rng.choice(["left", "right"]) for q in selection.ask(size)})
            seconds.append(time.perf_counter() - started)
        median, most = 1000 * np.percentile(seconds[11:], [50, 95])
        yield f"a live vote: median {median:.0f} ms, 95th percentile {most:.0f} ms (target 100 ms)"


def trials() -> Iterator[str]:
    """128 trials on NATS-Bench. Neither side's call includes imports or reading the table."""
    from experiments.optuna_baseline import tpe_rows

    table, cores = nats_bench(), num_cores()
    with multiprocessing.get_context("spawn").Pool(cores) as workers:
        workers.starmap(tpe_rows, [(table, seed, 128) for seed in range(cores)], chunksize=1)
        started = time.perf_counter()
        workers.starmap(tpe_rows, [(table, seed, 128) for seed in range(20 * cores)])
        optuna = (time.perf_counter() - started) * 1000 / (20 * cores)
    yield f"1,000 repetitions of TPE on {table.title}: Optuna {optuna:.0f} s"
    call = on_cores(cores, tpe_seconds, table, 128, 1000)
    yield f"  the call, which compiles, {call:.2f} s: {optuna / call:.0f}× (target 50×)"
    study = "+experiment=nats_samplers"
    settings = "samplers=[tpe]", "trials=[128]", "repetitions=1000"
    with tempfile.TemporaryDirectory() as cache:
        for state in ("cold", "warm"):
            ours = experiment(study, *settings, cache=cache)
            yield f"  a whole process, {state} {ours}: {optuna / ours.seconds:.0f}×"
    yield f"six samplers, 100 repetitions: {experiment(study, 'plots=true')} (target 180 s)"


def _simulated(items: int, models: int, classes: int) -> Collection:
    accuracies = (0.6, 0.72, 0.78, 0.82), (0.88, 0.87)
    return generate("benchmark", Recipe(items, models, classes, *accuracies, 0.6, 0.6, 0.2))


SECTIONS = {
    s.__name__: s
    for s in (
        grid,
        release,
        floor,
        growth,
        strategies,
        bayes,
        live,
        page,
        crowd,
        probabilities,
        graded,
        references,
        votes,
        trials,
        lockstep,
    )
}

if __name__ == "__main__":
    chosen = sys.argv[1:] or list(SECTIONS)
    SECTIONS["accelerator"] = accelerator  # only on request
    if strays := set(chosen) - set(SECTIONS):
        sys.exit(f"There is no section {strays.pop()}. They are {', '.join(SECTIONS)}.")
    for section in chosen:
        print(f"{section}, on {num_cores()} cores: {SECTIONS[section].__doc__}")
        for line in SECTIONS[section]():
            print(f"  {line}", flush=True)
