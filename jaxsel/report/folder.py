"""The files of a run."""

import json
import platform
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from jaxsel.data.collection import Collection
from jaxsel.data.loading import stand_in_note
from jaxsel.data.table_files import write_delimited
from jaxsel.engine.results import Result

FORMAT = 1


def write_result(folder: Path, result: Result, plots: bool, prefix: str = "") -> None:
    """Writes the tables, the figures and results.npz."""
    write_csv(folder / f"{prefix}summary.csv", result.summary())
    write_csv(folder / f"{prefix}curves.csv", list(_by_label(result.curves())))
    result.save(folder / f"{prefix}results.npz")
    if plots:
        from jaxsel.report.figures import plot  # matplotlib is slow to import

        for name, figure in plot(result).items():
            figure.savefig(folder / f"{prefix}{name}.png")


def write_record(
    folder: Path, collection: Collection, results: Iterable[Result], about: Mapping[str, Any]
) -> None:
    """Writes run.json: `about`, and what else it takes to repeat the run."""
    dataset = {"name": collection.name, "source": collection.source, "sha256": collection.sha256}
    if note := stand_in_note(collection):
        dataset["note"] = note
    all_runs = [runs for result in results for runs in result.runs.values()]
    packages = ("jaxsel", "jax", "jaxlib", "numpy")
    record = {
        "format": FORMAT,
        **about,
        "dataset": dataset,
        "versions": {"python": platform.python_version()}
        | {name: metadata.version(name) for name in packages},
        "seconds": {
            "compile": round(sum(runs.compile_seconds for runs in all_runs), 3),
            "run": round(sum(runs.run_seconds for runs in all_runs), 3),
        },
    }
    (folder / "run.json").write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """A row may lack some columns."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    write_delimited(path, [columns, *([_cell(row.get(key)) for key in columns] for row in rows)])


def _cell(value: Any) -> str:
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)


def _by_label(curves: Iterable[Mapping[str, Any]]) -> Iterator[dict[str, Any]]:
    for curve in curves:
        columns = [
            np.broadcast_to(value, len(curve["labels"])).tolist() for value in curve.values()
        ]
        for values in zip(*columns, strict=True):
            yield dict(zip(curve, values, strict=True))
