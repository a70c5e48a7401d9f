"""Reading the runs of a sweep."""

import csv
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jaxsel.data.collection import titled
from jaxsel.engine.results.measures import best_of_grid
from jaxsel.engine.results.result import Result
from jaxsel.errors import InputError
from jaxsel.report.simulation.folder import EXECUTION_KEYS, read_record
from jaxsel.report.simulation.seeds import Stored, pool_seeds

Row = dict[str, str]

# Keys that summary.csv has a column for, and those that change no result.
_NOT_SETTINGS = ("dataset", "strategies", "epsilon", "samplers")
_NO_EFFECT = (*EXECUTION_KEYS, "plots", "pdf")
_NAMING = ("dataset", "strategy", "sampler", "epsilon", "variant", "trials")
_STAY = "labels_to_stay_90"
# The first of these that a summary has is the one to show.
MEASURES = {
    "labels_to_90": "Labels to 90% success",
    "mean_error": "Error of the mean score",
    "correlation": "Correlation with accuracy",
}


class Sweep(NamedTuple):
    """The finished runs under one folder.

    Attributes:
        rows: The rows of every summary.csv, each behind its run's folder and swept settings.
        swept: The config keys that differ between the runs.
        unfinished: The folders of runs that have not finished.
        final_success: By run and strategy, each variant's success at the end of the budget. It is
            read only where no variant stays at 90%, since it then decides which is best.
        stored: Each simulation's results.npz, with its settings.
    """

    rows: list[Row]
    swept: list[str]
    unfinished: list[str]
    final_success: Mapping[tuple[str, str], list[float]] = {}
    stored: Sequence[Stored] = ()

    @property
    def measure(self) -> str:
        return next(key for key in MEASURES if any(key in row for row in self.rows))

    def results(self) -> dict[str, Result]:
        """The simulations by title. Runs that differ only in their seeds are pooled into one."""
        return pool_seeds(self.stored)

    def headlines(self) -> list[Row]:
        """A row for each run and method: of a grid its best, and of budgets the largest."""
        methods: dict[tuple[str | None, ...], list[Row]] = {}
        for row in self.rows:
            key = (row["run"], row.get("strategy"), row.get("sampler"), row.get("parameter"))
            if self.measure in row:
                methods.setdefault(key, []).append(row)
        return [self._headline(rows) for rows in methods.values()]

    def _headline(self, rows: list[Row]) -> Row:
        if _STAY not in rows[0]:
            return max(rows, key=lambda row: float(row.get("trials", 0)))
        key = rows[0]["run"], rows[0].get("strategy", "")
        best = best_of_grid(
            stays_from=[float(row[_STAY]) if row[_STAY] else None for row in rows],
            epsilons=[float(row["epsilon"] or 0) for row in rows],
            final_success=self.final_success.get(key, [0] * len(rows)),
        )
        return rows[best]

    def name(self, row: Row) -> str:
        words = [
            f"{key}={row[key]}" if key in ("epsilon", "trials", *self.swept) else row[key]
            for key in (*_NAMING, "parameter", *self.swept)
            if row.get(key)
        ]
        return titled(" ".join(words), row["source"])

    def estimate(self, row: Row) -> list[str]:
        """The measure, and the ends of its interval. Empty where the budget was not enough."""
        return [row[self.measure + end] for end in ("", "_low", "_high")]


def gather(folder: str | Path) -> Sweep:
    """Reads every finished run under a folder, such as a sweep's, and writes nothing."""
    folder = Path(folder).expanduser()
    runs = [file.parent for file in folder.rglob("run.json")]
    runs = [run for run in runs if not run.name.startswith(".") and (run / "summary.csv").exists()]
    if not runs:
        raise InputError(f"{folder} holds no finished run with a summary.csv.")
    runs.sort(key=lambda run: [part.zfill(9) for part in run.parts])
    configs = [dict(_flat(read_record(run)["config"])) for run in runs]
    keys = dict.fromkeys(
        key for config in configs for key in config if key.split(".")[0] not in _NOT_SETTINGS
    )
    swept = [key for key in keys if len({config.get(key) for config in configs}) > 1]

    rows, final_success = [], dict[tuple[str, str], list[float]]()
    for run, config in zip(runs, configs, strict=True):
        about = {"run": run.relative_to(folder).as_posix()} | {k: config.get(k, "") for k in swept}
        with (run / "summary.csv").open(encoding="utf-8", newline="") as file:
            own = [about | row for row in csv.DictReader(file)]
        rows += own
        final_success.update(_final_success(run, own))
    begun = {path.parent for path in folder.rglob(".checkpoints")}
    begun |= {path for path in folder.glob("[0-9]*") if path.is_dir() and not any(path.iterdir())}
    unfinished = sorted(run.relative_to(folder).as_posix() for run in begun)
    files = (Stored(run / "results.npz", config) for run, config in zip(runs, configs, strict=True))
    return Sweep(rows, swept, unfinished, final_success, [f for f in files if f.path.exists()])


def _final_success(run: Path, rows: list[Row]) -> Iterator[tuple[tuple[str, str], list[float]]]:
    stays = {row["strategy"] for row in rows if row.get(_STAY)}
    never = {row["strategy"] for row in rows if _STAY in row} - stays
    if never and (run / "results.npz").exists():
        result = Result.load(run / "results.npz")
        for name in never & result.runs.keys():
            yield (rows[0]["run"], name), result.success(name)[:, -1].tolist()


def _flat(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in config.items():
        if prefix + key in _NO_EFFECT:
            continue
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value if isinstance(value, str) else json.dumps(value)
