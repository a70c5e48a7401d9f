"""Runs an experiment: `python -m jaxsel.run +experiment=pacs`. See docs/guide/experiments.md."""

import atexit
import contextlib
import dataclasses
import gc
import importlib
import os
import sys
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from jaxsel import config, launchers
from jaxsel.cache import keep_compilations
from jaxsel.console import escape_unencodable, printable
from jaxsel.engine.runtime import devices, hosts
from jaxsel.errors import InputError
from jaxsel.tasks.common import working_in

config.register()


@hydra.main(version_base="1.3", config_path=str(config.FOLDER), config_name="config")
def job(settings: DictConfig) -> None:
    # A launcher's workers start with this function, so the process is set up here.
    escape_unencodable()
    keep_compilations()
    folder = Path(HydraConfig.get().runtime.output_dir)
    try:
        task = config.typed(settings)
        share = launchers.take_share(HydraConfig.get())
        if isinstance(task, config.OnCollection):
            hosts.join(task.processes, task.coordinator, task.process_id)
        devices.make_cores_devices(at_least=task.devices)
        if devices.mesh(task.devices).devices[0].platform == "cpu" and not task.devices:
            task = dataclasses.replace(task, devices=share)
        hosts.require_contact()
        with working_in(folder):
            importlib.import_module(f"jaxsel.tasks.{task.name}").run(task, folder)
    finally:
        with contextlib.suppress(OSError):  # Hydra made the folder. This removes it if empty.
            folder.rmdir()


def main() -> None:
    escape_unencodable()
    atexit.register(gc.freeze)  # A last collection of JAX's objects would take half a second.
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises its errors, and does not exit.
    try:
        job()
    except (InputError, OSError, HydraException, OmegaConfBaseException) as error:
        print(f"Error: {printable(config.explain(error))}", file=sys.stderr)
        sys.exit(2)
    except RuntimeError as error:
        if not (message := launchers.early_end(error)):
            raise
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        advice = "add resume=true, and name the same folder with hydra.run.dir or hydra.sweep.dir"
        print(f"Stopped. To go on, {advice}.", file=sys.stderr)
        sys.stdout.flush()
        os._exit(130)  # An orderly exit would wait for the devices to finish their chunk.


if __name__ == "__main__":
    main()
