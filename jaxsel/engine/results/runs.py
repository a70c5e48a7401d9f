"""What the strategies recommended, realisation by realisation."""

import dataclasses
import functools
from typing import Any, Self

import numpy as np

from jaxsel.data.collection import titled
from jaxsel.engine.protocol import Protocol
from jaxsel.engine.results import measures


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Runs:
    """One strategy's variants, on all realisations."""

    strategy: str
    variants: list[dict[str, float]]
    recommended: np.ndarray  # [R, V, B + 1] the model, after 0, 1, … labels
    confidence: np.ndarray | None = None  # [R, V, B + 1] if the strategy has a belief
    spent: np.ndarray | None = None  # [R, V, B + 1] money on grades, or answers of people
    picks: np.ndarray | None = None  # [R, V, B] rows or cells of the collection, or -1; if traced
    scores: np.ndarray | None = None  # [R, V, B] the score of each pick; if traced
    records: np.ndarray | None = None  # [R, V, B + 1, …] the strategy's record; if traced
    own_stops: np.ndarray | None = None  # [R, V] labels until no item has a positive score
    confirmed: np.ndarray | None = None  # [R, V] the confirmed model, or -1 if the test failed
    confirm_labels: np.ndarray | None = None  # [R, V] labels that the test took on top
    certain_labels: np.ndarray | None = None  # [R, V] labels until certain, or B + 1
    is_tuned: bool = False  # the first variant was chosen on other pools, and any others rival it
    compile_seconds: float
    run_seconds: float


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class PairedRuns:
    """All strategies' runs on the same pools, which lets any two be compared pool by pool."""

    dataset: str
    source: str
    sha256: str
    protocol: Protocol
    model_gaps: np.ndarray  # [R, K] behind the best model in scope, in points or percent of a loss
    runs: dict[str, Runs]
    is_noisy: bool = False  # a noisy oracle's labels played the truth, so no success is real

    @property
    def title(self) -> str:
        return titled(self.dataset, self.source)

    def gaps(self, strategy: str, variant: int = 0) -> np.ndarray:
        """[R, B] Points by which the recommended model trails the best, after 1, 2, … labels."""
        return of_models(self.model_gaps, self.runs[strategy].recommended[:, variant, 1:])

    def found(self, strategy: str, variant: int = 0) -> np.ndarray:
        """[R, B] Whether the recommended model is a best one, after 1, 2, … labels."""
        return of_models(self.model_gaps == 0, self.runs[strategy].recommended[:, variant, 1:])

    def best_variant(self, strategy: str) -> int:
        """The variant that stays at the success level soonest. Of near ties, the highest ε (§5.2).

        If none stays there within the budget, it is the one that ends highest. Its figures flatter
        it, since the same pools chose it. A variant that other pools chose is returned as it is.
        """
        runs = self.runs[strategy]
        if runs.is_tuned or len(runs.variants) == 1:
            return 0
        success = self.success(strategy)
        labels = measures.labels_to_stay(success, self.protocol.success_level).tolist()
        return measures.best_of_grid(
            stays_from=[count if count <= self.protocol.budget else None for count in labels],
            epsilons=[variant.get("epsilon", 0) for variant in runs.variants],
            final_success=success[:, -1].tolist(),
        )

    def as_tuned(self, *strategies: str) -> Self:
        """Notes that the first variant of each of these was chosen on other pools."""
        tuned = {name: dataclasses.replace(self.runs[name], is_tuned=True) for name in strategies}
        return dataclasses.replace(self, runs=self.runs | tuned)

    def success(self, strategy: str) -> np.ndarray:
        """[V, B] Each variant's share of pools with a best model, after 1, 2, … labels."""
        if strategy not in self._success:
            variants = range(len(self.runs[strategy].variants))
            self._success[strategy] = [self.found(strategy, v).mean(axis=0) for v in variants]
        return np.stack(self._success[strategy])

    @functools.cached_property
    def _success(self) -> dict[str, list[np.ndarray]]:
        return {}

    def columns(self, strategy: str, variant: int = 0) -> dict[str, Any]:
        """The columns that name a variant in every table."""
        settings = self.runs[strategy].variants[variant]
        others = [f"{key}={value:g}" for key, value in settings.items() if key != "epsilon"]
        return {
            "dataset": self.dataset,
            "source": self.source,
            "strategy": strategy,
            "epsilon": settings.get("epsilon"),
            "variant": " ".join(others),
        }


def of_models(values: np.ndarray, models: np.ndarray) -> np.ndarray:
    """[R, B] Each pool's values [R, K] for its models [R, B]. `take_along_axis` is far slower."""
    return values.ravel().take(models + np.arange(0, values.size, values.shape[1])[:, None])
