"""The files of a run."""

import itertools
import json
import math
import platform
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxsel import __version__
from jaxsel.engine.results.comparisons import COLUMNS
from jaxsel.engine.results.result import SEARCH, Result
from jaxsel.errors import InputError, naming
from jaxsel.formats.array_files import require_format
from jaxsel.formats.tables.files import read_json, write_delimited

if TYPE_CHECKING:
    from matplotlib.figure import Figure


FORMAT = 1
EXECUTION_KEYS: tuple[str, ...] = (
    "devices",
    "chunk_size",
    "resume",
    "processes",
    "process_id",
    "coordinator",
)
"""The keys of a config that change no result."""


def write_result(
    folder: Path, result: Result, plots: bool, pdf: bool = False, prefix: str = ""
) -> None:
    """Writes the tables, the figures and results.npz, and the same for any search behind them."""
    write_csv(folder / f"{prefix}summary.csv", result.summary())
    write_csv(folder / f"{prefix}curves.csv", result.curves())
    write_csv(folder / f"{prefix}paired.csv", result.paired(), COLUMNS)
    result.save(folder / f"{prefix}results.npz")
    if plots:
        from jaxsel.report.simulation.figures import plot  # Matplotlib is slow to import.

        for name, figure in plot(result).items():
            write_figure(folder, prefix + name, figure, pdf)
    if result.search:
        write_result(folder, result.search, plots, pdf, prefix + SEARCH)


def write_figure(folder: Path, name: str, figure: "Figure", pdf: bool = False) -> None:
    """Writes NAME.png, and perhaps NAME.pdf."""
    import matplotlib

    # A user's strategy may have a name that no file can.
    name = re.sub(r'[\x00-\x1f/\\:*?"<>|%]', lambda match: f"%{ord(match[0]):02X}", name)
    figure.savefig(folder / f"{name}.png")
    if pdf:
        with matplotlib.rc_context({"pdf.fonttype": 42}):  # Publishers refuse the usual Type 3.
            figure.savefig(folder / f"{name}.pdf", metadata={"CreationDate": None})


def write_record(
    folder: Path, about: Mapping[str, Any], compile_seconds: float, run_seconds: float
) -> None:
    """Writes run.json, with `about`, the names of the files beside it and the versions used."""
    packages = ("jax", "jaxlib", "numpy")
    record = {
        "format": FORMAT,
        **about,
        "files": files_in(folder),
        "versions": {"python": platform.python_version(), "jaxsel": __version__}
        | {name: metadata.version(name) for name in packages},
        "seconds": {"compile": round(compile_seconds, 3), "run": round(run_seconds, 3)},
    }
    (folder / "run.json").write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


def files_in(folder: Path) -> list[str]:
    """Returns the paths of all files in the folder and its subfolders, relative to it."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return sorted(file.relative_to(folder).as_posix() for file in files)


def read_record(folder: Path) -> dict[str, Any]:
    with naming(folder / "run.json"):
        record = read_json(folder / "run.json")
        if not isinstance(record, dict) or not all(
            isinstance(record.get(key), dict) for key in ("config", "dataset")
        ):
            raise InputError("it is not the record of a jaxsel run.")
        require_format(record.get("format"), FORMAT)
    return record


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]], first: Sequence[str] = ()) -> None:
    """Writes rows that may lack some columns. A row with arrays gives a line for each element.

    The `first` columns are there even without a row.
    """
    columns = list(dict.fromkeys(itertools.chain(first, *rows)))
    lines = (line for row in rows for line in _lines([row.get(key) for key in columns]))
    write_delimited(path, itertools.chain([columns], lines))


def _lines(values: Sequence[Any]) -> Iterator[Sequence[str]]:
    count = max((len(value) for value in values if isinstance(value, np.ndarray)), default=1)

    def cells(value: Any) -> Iterable[str]:
        if isinstance(value, np.ndarray):
            distinct, places = np.unique(value, return_inverse=True)  # curves repeat few values
            return np.array([*map(_cell, distinct.tolist())], object)[places].tolist()
        return [_cell(value)] * count

    return zip(*map(cells, values), strict=True)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.6g}"
    return "" if value is None else str(value)
