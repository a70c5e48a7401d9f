"""Runs an experiment: `python -m jaxsel.run +experiment=pacs`. See docs/experiments.md."""

import contextlib
import dataclasses
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from jaxsel import config
from jaxsel.data.collection import Collection
from jaxsel.data.loading import stand_in_note
from jaxsel.engine.devices import mesh
from jaxsel.engine.protocol import Protocol
from jaxsel.engine.simulation import compare
from jaxsel.errors import InputError
from jaxsel.files import staged
from jaxsel.report import console, terminal
from jaxsel.report.folder import write_csv, write_record, write_result
from jaxsel.tuning.methods import Searcher

config.register()


def simulate(task: config.Simulate, folder: Path) -> None:
    strategies = task.build_strategies()
    collection, protocol = _load(task)
    with terminal.progress_bars(list(task.strategies), protocol.realisations) as progress:
        result = compare(collection, strategies, protocol, devices=task.devices, progress=progress)
    with staged(folder) as scratch:
        write_result(scratch, result, task.plots)
        write_record(scratch, collection, [result], _about(task, collection, protocol))
    console.stdout.print(terminal.summary_table(result))


def tune(task: config.Tune, folder: Path) -> None:
    collection, protocol = _load(task)
    with terminal.progress_bars(["model_picker"], protocol.realisations) as progress:
        searcher = Searcher(
            collection, protocol, task.epsilon, task.subset_size, task.devices, progress
        )
        tuning = searcher.tune(task.tuning)

    results = {f"{name}_": search for name, search in tuning.searches.items()}
    if tuning.check:
        results[""] = tuning.check
    choice = {
        "dataset": collection.name,
        "source": collection.source,
        "tuning": task.tuning,
        "epsilon": tuning.epsilon,
        "tuning_labels": tuning.labels,
        "total_labels": tuning.total_labels,
    }
    with staged(folder) as scratch:
        for prefix, result in results.items():
            write_result(scratch, result, task.plots, prefix)
        write_csv(scratch / "tuning.csv", [choice])
        write_record(scratch, collection, results.values(), _about(task, collection, protocol))
    terminal.print_tuning(task.tuning, tuning)


TASKS: dict[type, Callable[[Any, Path], None]] = {config.Simulate: simulate, config.Tune: tune}


def _load(task: config.OnPools) -> tuple[Collection, Protocol]:
    collection = task.dataset.load()
    console.stderr.print(repr(collection), soft_wrap=True)
    for note in filter(None, [stand_in_note(collection), *collection.notes]):
        console.warn(note)
    return collection, task.protocol(collection)


def _about(task: config.OnPools, collection: Collection, protocol: Protocol) -> dict[str, Any]:
    resolved = dataclasses.asdict(task) | vars(protocol)
    resolved["dataset"]["name"] = collection.name
    devices = [f"{device.device_kind}:{device.id}" for device in mesh(task.devices).devices]
    return {"config": resolved, "devices": devices}


@hydra.main(version_base="1.3", config_path=str(config.FOLDER), config_name="config")
def job(settings: DictConfig) -> None:
    folder = Path(HydraConfig.get().runtime.output_dir)
    try:
        task = config.typed(settings)
        TASKS[type(task)](task, folder)
    finally:
        with contextlib.suppress(OSError):  # Hydra made it, and a failed run leaves it empty
            folder.rmdir()
    console.say(f"Results are in {folder}")


def main() -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that Hydra raises its errors, and does not exit
    try:
        job()
    except (InputError, OSError, HydraException, OmegaConfBaseException) as error:
        print(f"Error: {config.explain(error)}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
