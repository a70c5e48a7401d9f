"""Times whole runs of jaxsel, from the start of Python to the files on disk.

    scripts/py scripts/benchmark.py [SECTION ...]

Each comparison is made side by side, because timings drift on a shared machine.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy_baseline

from jaxsel.data.catalogue import CATALOGUE, find
from jaxsel.data.loading import by_name
from jaxsel.engine.devices import num_cores

GRID_TARGETS = {
    "pacs": 150,
    "cifar10_high": 400,
    "imagenet_pytorch": 20_000,
    "imagenet_v2_27": 7000,
}


class Timing(NamedTuple):
    seconds: float
    gigabytes: float
    compile_seconds: float
    run_seconds: float


def run(name: str, *overrides: str) -> Timing:
    """One process, without figures."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "jaxsel.run", f"hydra.run.dir={folder}", "plots=false"]
        command += [f"dataset.name={name}", *overrides]
        quiet = [
            (os.POSIX_SPAWN_OPEN, fd, f"{folder}/{fd}", os.O_WRONLY | os.O_CREAT, 0o600)
            for fd in (1, 2)
        ]
        started = time.perf_counter()
        _, status, usage = os.wait4(
            os.posix_spawn(command[0], command, os.environ, file_actions=quiet), 0
        )
        seconds = time.perf_counter() - started
        if status:
            sys.exit(Path(folder, "2").read_text())
        inside = json.loads(Path(folder, "run.json").read_text())["seconds"]
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Timing(seconds, peak_bytes / 1e9, inside["compile"], inside["run"])


def grid() -> Iterator[str]:
    """15 ε × 100 realisations of 1,000 items, against the thesis's NumPy."""
    for name, target in GRID_TARGETS.items():
        if name not in CATALOGUE and not find(name):
            yield f"{name}: skipped, not in $JAXSEL_DATA"
            continue
        collection = by_name(name)
        baseline = numpy_baseline.seconds_per_grid(collection, 1500, 1000, num_cores())
        ours = run(name, "strategies=[model_picker]")
        yield (
            f"{collection.title}: NumPy {baseline:,.0f} s, jaxsel {ours.seconds:.1f} s "
            f"(compile {ours.compile_seconds:.1f}, run {ours.run_seconds:.1f}), "
            f"{ours.gigabytes:.2f} GB: {baseline / ours.seconds:,.0f}× (target {target:,}×)"
        )


SECTIONS = {section.__name__: section for section in (grid,)}

if __name__ == "__main__":
    for section in sys.argv[1:] or SECTIONS:
        print(f"{section}, on {num_cores()} cores: {SECTIONS[section].__doc__}")
        for line in SECTIONS[section]():
            print(f"  {line}", flush=True)
