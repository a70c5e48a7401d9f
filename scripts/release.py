"""Whole processes of this checkout, taking turns with those of the latest release."""

import contextlib
import math
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median_low

from live_timing import cycle, run_command, write_predictions
from timing import Timing, experiment, ratio

from jaxsel.data.catalogue import data_folder
from jaxsel.data.collection import Collection

RELEASE = "ac3a651"
_GRIDS = "pacs", "cifar10_high", "imagenet_pytorch", "imagenet_v2_27"
_ENOUGH = 500  # labels for a sure verdict

Tree = str | None  # the folder with the release's source, or None for this checkout


@contextlib.contextmanager
def _trees() -> Iterator[tuple[Tree, Tree]]:
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "release.tar")
        subprocess.run(["git", "archive", "--output", archive, RELEASE], check=True)
        shutil.unpack_archive(archive, folder)
        yield folder, None


def _compared(
    name: str, run: Callable[[Tree], Timing], trees: tuple[Tree, Tree], rounds: int
) -> str:
    theirs, ours = zip(*([run(tree) for tree in trees] for _ in range(rounds)), strict=True)
    faster = ratio([each.seconds for each in theirs], [each.seconds for each in ours])
    return f"{name}: {faster}; {median_low(ours)} against {median_low(theirs)}"


def warm_simulations(rounds: int) -> Iterator[str]:
    helm = f"dataset.path={data_folder() / 'graded' / 'helm_gsm.npz'}", "budget=16000"
    jobs = {
        "Bayes Picker, 300 of pacs (target 2.5×)": (
            "dataset.name=pacs",
            "strategies=[bayes_picker]",
            "realisations=300",
        ),
        "Bayes Picker, 100 of imagenet_v2_27 (target 2.5×)": (
            "dataset.name=imagenet_v2_27",
            "strategies=[bayes_picker]",
        ),
        "Bayes Race, 200 of helm_gsm (target 2×)": (
            *helm,
            "strategies=[bayes_race]",
            "realisations=200",
            "tolerance=1",
        ),
    }
    with _trees() as trees, tempfile.TemporaryDirectory() as cache:
        for name, job in jobs.items():
            yield from _cold_and_warm(name, job, trees, cache, rounds)


def first_runs(rounds: int) -> Iterator[str]:
    with _trees() as trees:
        first = "+experiment=cifar10_high", "plots=true"
        name = "The first command, cold (target 1.7×)"
        yield _compared(name, lambda tree: experiment(*first, tree=tree), trees, rounds)
        for collection in _GRIDS:
            job = f"dataset.name={collection}", "strategies=[model_picker]"
            name = f"The grid of {collection} (targets: cold 1.25×, warm 1×)"
            with tempfile.TemporaryDirectory() as cache:
                yield from _cold_and_warm(name, job, trees, cache, rounds, cold_rounds=rounds)


def _cold_and_warm(
    name: str,
    job: tuple[str, ...],
    trees: tuple[Tree, Tree],
    cache: str,
    rounds: int,
    cold_rounds: int = 1,
) -> Iterator[str]:
    def run(tree: Tree, is_cold: bool = False) -> Timing:
        own = Path(cache, "release" if tree else "checkout")
        if is_cold:
            shutil.rmtree(own, ignore_errors=True)
        return experiment(*job, cache=str(own), tree=tree)

    yield name
    yield _compared("  cold", lambda tree: run(tree, is_cold=True), trees, cold_rounds)
    yield _compared("  warm", run, trees, rounds)


def selections(data: Collection, similar: list[Collection], rounds: int) -> Iterator[str]:
    """A cycle of `ask -n 10` and `tell`, and `start` on `similar` pools after the first."""
    with _trees() as trees, tempfile.TemporaryDirectory() as folder:
        stores = {tree: Path(folder, str(n), "pick.jaxsel") for n, tree in enumerate(trees)}

        def start(tree: Tree, table: Path, name: str = "pick") -> Timing:
            store = stores[tree].with_stem(name)
            store.parent.mkdir(exist_ok=True)
            return run_command(store, "start", table, "--into", store, tree=tree)

        def one_cycle(tree: Tree, count: int = 10, keeps: bool = False) -> Timing:
            ask, tell = cycle(stores[tree], data, count, tree)
            if keeps:
                shutil.copy(stores[tree].with_stem("copy"), stores[tree])
            return Timing(ask.seconds + tell.seconds, max(ask.gigabytes, tell.gigabytes))

        table = write_predictions(data, Path(folder, "first.csv"))
        yield _compared("start, cold", lambda tree: start(tree, table), trees, 1)
        for tree in trees:
            one_cycle(tree, keeps=True)
        yield _compared("a cycle after 10 labels", one_cycle, trees, rounds)
        if not similar:
            return
        for tree in trees:
            one_cycle(tree, _ENOUGH, keeps=True)
            one_cycle(tree, keeps=True)
        yield _compared("a cycle after 520 labels, when it is sure", one_cycle, trees, rounds)
        tables = [write_predictions(d, Path(folder, f"{n}.csv")) for n, d in enumerate(similar)]
        waiting = {tree: list(tables) for tree in trees}

        def start_next(tree: Tree) -> Timing:
            table = waiting[tree].pop()
            return start(tree, table, table.stem)

        yield _compared("start on a similar pool", start_next, trees, len(tables))
        unserved = {tree: list(tables) for tree in trees}

        def serve_next(tree: Tree) -> Timing:
            from page_timing import seconds_to_first_item  # needs playwright

            store = stores[tree].with_stem(unserved[tree].pop().stem)
            return Timing(seconds_to_first_item(store, tree), math.nan)

        yield _compared("the page's first item on it", serve_next, trees, len(tables))
