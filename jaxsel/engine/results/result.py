"""The result of a simulation: its tables, and its file."""

import dataclasses
import functools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np

from jaxsel.engine.protocol import Protocol
from jaxsel.engine.results import comparisons, measures
from jaxsel.engine.results.runs import PairedRuns, Runs, of_models
from jaxsel.errors import InputError, naming
from jaxsel.formats.array_files import read_npz

FORMAT = 5
"""Format 2 adds the metric's options to the protocol, 3 prices, people and grades, 4 how
strategies are compared and whether they were tuned, and 5 the scope."""
SEARCH = "search_"
"""The prefix of the files of the search that tuned a run's grids."""


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Result(PairedRuns):
    """All strategies' runs on the same pools, with the tables and the file that they give."""

    search: "Result | None" = None  # the grids on the pools that tuned them; `save` leaves it out

    def __repr__(self) -> str:
        return (
            f"Result of {', '.join(self.runs)} on {self.title}: "
            f"{self.protocol.realisations:,} pools of {self.protocol.pool_size:,} items"
        )

    def paired(
        self, reference: str | None = None, measure: str | None = None
    ) -> list[dict[str, Any]]:
        """Each strategy's difference from the reference on the same pools, as in paired.csv.

        Args:
            reference: The name of a strategy. By default, the protocol's.
            measure: The only one to compare, at any level or horizon: "labels_to_95", "regret_50".
        """
        return comparisons.rows(self, reference, measure)

    def summary(self) -> list[dict[str, Any]]:
        """A row per variant, as in summary.csv."""
        return [dict(row) for row in self._summary]

    @functools.cached_property
    def _summary(self) -> list[dict[str, Any]]:
        rows, asked = [], (self.protocol.success_level, self.protocol.regret_horizon)
        for runs, variant, keys in self._variants():
            gaps = of_models(self.model_gaps, runs.recommended[:, variant])
            row = keys | measures.summarise(gaps[:, 1:])  # scripts rely on these columns
            if asked != (measures.TARGET, measures.HORIZON):
                row |= measures.summarise(gaps[:, 1:], *asked)
            if runs.confidence is not None:
                row |= measures.stopping(gaps, runs.confidence[:, variant], self.protocol)
                row |= self._spending(runs.recommended[:, variant], runs.confidence[:, variant])
            if self.protocol.is_in_rounds:
                row["final_gap"] = float(gaps[:, -1].mean())
            if runs.spent is not None:
                row |= self._costs(runs, variant)
            if runs.own_stops is not None:
                stops = runs.own_stops[:, variant]
                row["own_stop_labels"] = float(stops.mean())
                row["own_stop_correct"] = float(
                    measures.right_at(gaps, stops, self.protocol).mean()
                )
            rows.append(row | self._guarantees(runs, variant))
        return rows

    def _spending(self, recommended: np.ndarray, confidence: np.ndarray) -> dict[str, float]:
        """The mean price of the model at the stop, and of the cheapest one that would have done."""
        if self.protocol.prices is None:
            return {}
        prices, stops = (
            np.array(self.protocol.prices),
            measures.first_stops(confidence, self.protocol),
        )
        is_good = self.model_gaps <= self.protocol.tolerance + 1e-9
        return {
            "stop_price": float(prices[recommended[np.arange(len(stops)), stops]].mean()),
            "least_price": float(np.where(is_good, prices, np.inf).min(axis=1).mean()),
        }

    def _costs(self, runs: Runs, variant: int) -> dict[str, float]:
        """The mean money or answers spent by the end of the budget, and by the stop."""
        assert runs.spent is not None
        spent = runs.spent[:, variant]
        costs = {"budget_cost": float(spent[:, -1].mean())}
        if runs.confidence is not None:
            stops = measures.first_stops(runs.confidence[:, variant], self.protocol)
            costs["stop_cost"] = float(spent[np.arange(len(stops)), stops].mean())
        return costs

    def _guarantees(self, runs: Runs, variant: int) -> dict[str, float | None]:
        if runs.confirmed is None or runs.confirm_labels is None or runs.certain_labels is None:
            return {}
        models, certain = runs.confirmed[:, variant], runs.certain_labels[:, variant]
        wrong = (models >= 0) & ~measures.right_at(self.model_gaps, models, self.protocol)
        return {
            "confirm_share": float(np.mean(models >= 0)),
            "confirm_labels": float(runs.confirm_labels[:, variant].mean()),
            "confirm_wrong": float(wrong.mean()),
            "certain_share": float(np.mean(certain <= self.protocol.budget)),
            "certain_labels": float(certain.clip(max=self.protocol.budget).mean()),
        }

    def curves(self) -> list[dict[str, Any]]:
        """As in curves.csv, but with a row per variant, whose measures are arrays over labels."""
        rows, counts = [], np.arange(1, self.protocol.budget + 1)
        if self.protocol.is_in_rounds:  # nothing changes within a round
            counts = np.array(self.protocol.round_ends(self.model_gaps.shape[1])[1:])
        for runs, variant, keys in self._variants():
            gaps = self.gaps(runs.strategy, variant)[:, counts - 1]
            row = keys | measures.curves(gaps) | {"labels": counts}
            if runs.confidence is not None:
                row["confidence"] = runs.confidence[:, variant, counts].mean(axis=0, dtype=float)
            if runs.spent is not None:
                row["cost"] = runs.spent[:, variant, counts].mean(axis=0, dtype=float)
            rows.append(row)
        return rows

    def _variants(self) -> Iterator[tuple[Runs, int, dict[str, Any]]]:
        for name, runs in self.runs.items():
            for variant in range(len(runs.variants)):
                yield runs, variant, self.columns(name, variant)

    def save(self, path: str | Path) -> None:
        """Writes an .npz file that `Result.load` reads."""
        arrays: dict[str, Any] = {"format": FORMAT, "model_gaps": self.model_gaps}
        described = []
        for number, runs in enumerate(self.runs.values()):
            fields = vars(runs)
            stored = {key for key, value in fields.items() if isinstance(value, np.ndarray)}
            arrays |= {f"{number}/{key}": fields[key] for key in stored}
            described.append({key: value for key, value in fields.items() if key not in stored})
        about = {key: getattr(self, key) for key in ("dataset", "source", "sha256", "is_noisy")}
        about |= {"protocol": vars(self.protocol), "runs": described}
        with Path(path).open("wb") as file:
            np.savez_compressed(file, about=json.dumps(about, default=np.generic.item), **arrays)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Reads a run's folder, or its results.npz."""
        path = Path(path).expanduser()
        if path.is_dir():
            return cls._load_folder(path)
        with naming(path):
            arrays = read_npz(path, None, FORMAT)
            if "about" not in arrays:
                raise InputError("these are not the results of a simulation.")
        about = json.loads(arrays["about"].item())
        runs = {}
        for number, fields in enumerate(about.pop("runs")):
            prefix = f"{number}/"
            own = {
                key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)
            }
            runs[fields["strategy"]] = Runs(**fields | own)
        settings = about.pop("protocol")
        if settings.get("costs"):
            settings["costs"] = tuple(map(tuple, settings["costs"]))
        if settings.get("prices"):
            settings["prices"] = tuple(settings["prices"])
        protocol = Protocol(**settings)
        return cls(**about, protocol=protocol, model_gaps=arrays["model_gaps"], runs=runs)

    @classmethod
    def _load_folder(cls, folder: Path) -> Self:
        if not (folder / "results.npz").is_file():
            raise InputError(
                f"{folder} holds no results.npz. For the runs of a sweep, use jaxsel.gather."
            )
        result, search = cls.load(folder / "results.npz"), folder / f"{SEARCH}results.npz"
        return dataclasses.replace(result, search=cls.load(search)) if search.is_file() else result


def compile_seconds(results: Iterable[Result]) -> float:
    parts = (part for result in results for part in (result, result.search) if part)
    return sum(runs.compile_seconds for part in parts for runs in part.runs.values())
