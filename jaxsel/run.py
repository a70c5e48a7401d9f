"""Runs an experiment: `python -m jaxsel.run +experiment=pacs`. See docs/experiments.md."""

import contextlib
import dataclasses
import os
import sys
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from jaxsel import config
from jaxsel.data.loading import stand_in_note
from jaxsel.engine.devices import mesh
from jaxsel.engine.simulation import compare
from jaxsel.errors import InputError
from jaxsel.files import staged
from jaxsel.report import terminal
from jaxsel.report.folder import write_result

config.register()


def simulate(task: config.Simulate, folder: Path) -> None:
    strategies = task.build_strategies()
    collection = task.dataset.load()
    protocol = task.protocol(collection)
    terminal.stderr.print(repr(collection), soft_wrap=True)
    if note := stand_in_note(collection):
        terminal.stderr.print(note, style="yellow", soft_wrap=True)

    with terminal.progress_bars(list(task.strategies), protocol.realisations) as progress:
        result = compare(collection, strategies, protocol, devices=task.devices, progress=progress)

    resolved = dataclasses.asdict(task) | vars(protocol)
    resolved["dataset"]["name"] = collection.name
    devices = [f"{device.device_kind}:{device.id}" for device in mesh(task.devices).devices]
    with staged(folder) as scratch:
        write_result(scratch, result, {"config": resolved, "devices": devices}, task.plots)
    terminal.stdout.print(terminal.summary_table(result))


@hydra.main(version_base="1.3", config_path=str(config.FOLDER), config_name="config")
def job(settings: DictConfig) -> None:
    folder = Path(HydraConfig.get().runtime.output_dir)
    try:
        simulate(config.typed(settings), folder)
    finally:
        with contextlib.suppress(OSError):  # Hydra made it, and a failed run leaves it empty
            folder.rmdir()
    terminal.stdout.print(f"Results are in {folder}", soft_wrap=True)


def main() -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that Hydra raises its errors, and does not exit
    try:
        job()
    except (InputError, OSError, HydraException, OmegaConfBaseException) as error:
        print(f"Error: {config.explain(error)}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
