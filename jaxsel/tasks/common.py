"""What every task does before and after its work."""

import contextlib
import dataclasses
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxsel import config, console
from jaxsel.data.catalogue import stand_in_note
from jaxsel.data.collection import Collection
from jaxsel.engine.protocol import Protocol
from jaxsel.engine.results.result import Result
from jaxsel.engine.runtime import cluster
from jaxsel.engine.runtime.chunks import Execution, Progress
from jaxsel.engine.runtime.devices import mesh
from jaxsel.engine.simulation import compare_tuned, search_grids
from jaxsel.errors import InputError
from jaxsel.files import locked, staged
from jaxsel.formats.hints import Hints
from jaxsel.formats.sources import read
from jaxsel.kinds.registry import metric_named
from jaxsel.report.simulation.folder import read_record, write_record
from jaxsel.strategies.contract import Strategy
from jaxsel.tasks import earlier_run, output_folder

_CHECKPOINTS = ".checkpoints"


@dataclasses.dataclass(frozen=True)
class Job:
    """One task on one set of data, in its folder."""

    task: config.Task
    folder: Path
    dataset: Mapping[str, str]  # The description of the data in run.json.
    # The values that the task works out for keys that were left open, such as the budget.
    resolved: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    _started: float = dataclasses.field(default_factory=time.perf_counter)

    @property
    def checkpoints(self) -> Path:
        return self.folder / _CHECKPOINTS

    @property
    def _about(self) -> dict[str, Any]:
        settings = dataclasses.asdict(self.task) | dict(self.resolved)
        return {"config": settings, "dataset": self.dataset}

    def begin(self) -> bool:
        """Prepares the folder, and returns whether there is work left."""
        has_work = _on_first_process(self._prepare_folder)
        if not has_work:
            console.say("This run is finished already.")
        return has_work

    @contextlib.contextmanager
    def results(self, compile_seconds: float = 0) -> Iterator[Path]:
        """Yields a scratch folder, whose files become the run's once all of them are written.

        Print after this block, since an error within it discards the files.
        """
        run_seconds = time.perf_counter() - self._started - compile_seconds
        devices = [f"{d.device_kind}:{d.id}" for d in mesh(self.task.devices).devices]
        with staged(self.folder) as scratch:
            yield scratch
            write_record(scratch, self._about | {"devices": devices}, compile_seconds, run_seconds)
            output_folder.remove_finished_run(self.folder)
            renamed = output_folder.rename_files_in_the_way(self.folder, scratch)
        shutil.rmtree(self.checkpoints, ignore_errors=True)
        for old, new in renamed.items():
            console.warn(f"{old} was not from a finished run, so it is kept as {new.name}.")
        console.say(f"Results are in {self.folder}")

    def execution(self, progress: Progress) -> Execution:
        return Execution(
            devices=self.task.devices,
            chunk_size=getattr(self.task, "chunk_size", None),
            checkpoints=self.checkpoints,
            progress=progress,
            compiles_ahead=True,
        )

    def _prepare_folder(self) -> bool:
        finished = _record_in(self.folder)
        stopped = _record_in(self.checkpoints) if self.task.resume else None
        if not self.task.resume:
            shutil.rmtree(self.checkpoints, ignore_errors=True)
        elif stopped and not self._differences(stopped):
            return True
        elif finished and not self._differences(finished):
            return False
        elif other := finished or stopped:
            raise InputError(
                f"{self.folder} holds another run, which resume=true cannot go on with: "
                f"{'; '.join(self._differences(other))}. "
                "Name another folder, or leave out resume=true to replace that run."
            )
        elif not self.checkpoints.exists():
            console.warn(
                f"There is nothing to resume in {self.folder}, so this run starts afresh. "
                "hydra.run.dir or hydra.sweep.dir names the folder of an earlier one."
            )
        with staged(self.checkpoints) as scratch:
            write_record(scratch, self._about, compile_seconds=0, run_seconds=0)
        return True

    def _differences(self, record: Mapping[str, Any]) -> list[str]:
        return earlier_run.differences(record, self._about, self.task)


@contextlib.contextmanager
def working_in(folder: Path) -> Iterator[None]:
    """Keeps other runs out of the folder. A run that is refused leaves nothing in it."""
    refusal = f"another run is working in {folder}. Wait for it, or name another folder."
    with contextlib.ExitStack() as stack:
        _on_first_process(lambda: stack.enter_context(locked(folder, refusal)))
        try:
            yield
        except InputError:
            checkpoints = folder / _CHECKPOINTS
            if [file.name for file in checkpoints.glob("*")] == ["run.json"]:
                shutil.rmtree(checkpoints, ignore_errors=True)
            raise


def on_pools(task: config.OnCollection, folder: Path) -> tuple[Job, Collection, Protocol]:
    """Loads the task's collection, and prints its size and any warnings about it."""
    if task.dataset.path is None:
        collection = task.dataset.load()
    else:
        hints = Hints(metric=metric_named(task.metric), positive=task.positive)
        collection = read(Path(task.dataset.path).expanduser(), hints=hints)
    console.stderr.print(console.printable(repr(collection)), soft_wrap=True)
    dataset = describe(collection, stand_in_note(collection))
    for warning in collection.notes:
        console.warn(warning)
    protocol = task.protocol(collection)
    resolved = vars(protocol) | {"dataset": vars(task.dataset) | {"name": collection.name}}
    return Job(task, folder, dataset, resolved), collection, protocol


def compare_strategies(
    job: Job, collection: Collection, strategies: Sequence[Strategy], protocol: Protocol, pools: int
) -> Result:
    """Tunes any grids on so many other pools, and compares the strategies, with progress bars."""
    grids = [strategy.name for strategy in strategies if len(strategy.variants) > 1]
    search = None
    if pools:
        with console.progress_bars(grids, pools) as progress:
            search = search_grids(collection, strategies, protocol, job.execution(progress), pools)
    with console.progress_bars([s.name for s in strategies], protocol.realisations) as progress:
        return compare_tuned(collection, strategies, protocol, job.execution(progress), search)


def describe(data: Any, note: str | None = None) -> dict[str, str]:
    """Returns the description of the data for run.json, and prints any note about them."""
    if note:
        console.warn(note)
    about = {"name": data.name, "source": data.source, "sha256": data.sha256}
    return about | ({"note": note} if note else {})


def _record_in(folder: Path) -> dict[str, Any] | None:
    return read_record(folder) if (folder / "run.json").exists() else None


def _on_first_process(step: Callable[[], bool | None]) -> bool:
    """Takes a step on the process that has the files. The others share its answer or refusal."""
    answer, refusal = False, None
    if cluster.is_first():
        try:
            answer = bool(step())
        except InputError as error:
            refusal = error
    answer, is_refused = cluster.from_first(np.array([answer, refusal is not None])).tolist()
    if is_refused:
        raise refusal or InputError("process 0 refused this run. Its output says why.")
    return answer
