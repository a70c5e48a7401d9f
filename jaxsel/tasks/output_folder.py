"""Making room for a run's files in a folder that is not empty."""

import contextlib
import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxsel.report.simulation.folder import files_in, read_record


def remove_finished_run(folder: Path) -> None:
    """Deletes the files of the folder's finished run, if it has one, and no others."""
    if not (folder / "run.json").exists():
        return
    record = read_record(folder)
    names = record.get("files") or _unlisted_files(folder, record)
    # The record goes first, so that it never describes a run that is no longer whole.
    for name in ["run.json", *names]:
        if (folder / name).parent.resolve().is_relative_to(folder.resolve()):
            (folder / name).unlink(missing_ok=True)
            for subfolder in Path(name).parents[:-1]:
                with contextlib.suppress(OSError):  # It stays unless it is empty.
                    (folder / subfolder).rmdir()


def rename_files_in_the_way(folder: Path, scratch: Path) -> dict[Path, Path]:
    """Numbers the files that those in `scratch` would overwrite, and returns their new paths."""
    renamed = {}
    for name in files_in(scratch):
        if (file := folder / name).exists():
            numbered = (file.with_stem(f"{file.stem}-{number}") for number in itertools.count(1))
            renamed[file] = file.rename(next(path for path in numbered if not path.exists()))
    return renamed


def _unlisted_files(folder: Path, record: Mapping[str, Any]) -> list[str]:
    """Returns the files of a run by jaxsel 0.1.0, whose record does not list them."""
    config = record["config"]
    if "samplers" in config:
        names = ["summary.csv", "trials.npz", "samplers.png"]
    elif "trials" in config:
        names = ["summary.csv", "trials.csv", "bias.png"]
    else:
        names = ["summary.csv", "curves.csv", "results.npz", "success.png", "gap.png"]
        names += [f"{name}_grid.png" for name in config.get("strategies", ["model_picker"])]
    if "tuning" in config:
        prefixes = "", "wide_", "fine_", "subset_", "noisy_"
        names = ["tuning.csv", *(prefix + name for prefix in prefixes for name in names)]
    if "mixtures" in config:
        names += ["models.csv", "shift.png"]
        collection = folder / f"{record['dataset']['name']}_shift"
        for pattern in ("manifest.json", "*.npy", "predictions/*.npy", "probabilities/*.npy"):
            names += [file.relative_to(folder).as_posix() for file in collection.glob(pattern)]
    return [name for name in names if config.get("plots") or not name.endswith(".png")]
