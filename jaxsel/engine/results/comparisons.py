"""Each strategy of a result against a reference, measure by measure."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from jaxsel.engine.protocol import Protocol
from jaxsel.engine.results import measures, paired
from jaxsel.engine.results.runs import PairedRuns
from jaxsel.errors import InputError, unknown_name

COLUMNS = (
    *("dataset", "source", "strategy", "epsilon", "variant"),
    *("against", "against_epsilon", "against_variant"),
    *("measure", "difference", "low", "high", "p", "pairs"),
)
_NAME = re.compile(
    r"(labels_to|labels_to_stay)_(\d\d?(?:\.\d+)?)|(regret)_(\d+)|final_gap|stop_labels"
)


class Entrant(NamedTuple):
    """The variant that stands for a strategy."""

    strategy: str
    variant: int
    best_of: int  # how many variants it was picked from, on these same pools


class Measure(NamedTuple):
    """A figure by which strategies are compared. Lower is better for all of them."""

    name: str  # as a column of summary.csv
    kind: str
    setting: float = 0  # the level of success, or the regret's horizon

    @classmethod
    def named(cls, name: str) -> Self:
        match = _NAME.fullmatch(name)
        if not match or float(match[2] or match[4] or 1) == 0:
            raise InputError(
                f"{name!r} is no measure. Give one such as labels_to_90, labels_to_stay_95, "
                "regret_100, final_gap or stop_labels."
            )
        if match[1]:
            return cls(name, match[1], float(match[2]) / 100)
        return cls(name, match[3], int(match[4])) if match[3] else cls(name, name)

    @classmethod
    def usual(cls, protocol: Protocol) -> list[Self]:
        """The labels to reach the protocol's level and to stay there, and a measure of the gap."""
        reach, stay = measures.count_names(protocol.success_level)
        gap = "final_gap" if protocol.is_in_rounds else f"regret_{protocol.regret_horizon}"
        return [cls.named(name) for name in (reach, stay, gap)]

    @property
    def is_crossing(self) -> bool:
        return self.kind.startswith("labels_to")

    @property
    def digits(self) -> int:
        """The decimals to show."""
        return {"regret": 1, "final_gap": 2}.get(self.kind, 0)

    def applies(self, result: PairedRuns, strategy: str) -> bool:
        return self.kind != "stop_labels" or result.runs[strategy].confidence is not None

    def outcomes(self, result: PairedRuns, entrant: Entrant) -> np.ndarray:
        """[R] Each pool's value, or else [R, labels] its successes or its late gaps."""
        runs = result.runs[entrant.strategy]
        if self.kind == "stop_labels":
            assert runs.confidence is not None
            return measures.first_stops(runs.confidence[:, entrant.variant], result.protocol)
        if self.is_crossing:
            return result.found(entrant.strategy, entrant.variant)
        if self.kind == "final_gap":
            return result.gaps(entrant.strategy, entrant.variant)[:, result.protocol.budget // 2 :]
        models = runs.recommended[:, entrant.variant, 1 : 1 + int(self.setting)]
        return np.take_along_axis(result.model_gaps, models, axis=1).sum(axis=1)

    def value(self, outcomes: np.ndarray) -> float | None:
        """None if the budget was not enough."""
        if self.kind == "final_gap":
            return float(outcomes[:, -1].mean())
        if not self.is_crossing:
            return float(outcomes.mean())
        count = measures.labels_to_reach if self.kind == "labels_to" else measures.labels_to_stay
        labels = int(count(outcomes.mean(axis=0), self.setting))
        return labels if labels <= outcomes.shape[1] else None

    def contrast(self, ours: np.ndarray, theirs: np.ndarray, alpha: float) -> paired.Contrast:
        if self.kind == "final_gap":
            return paired.of_final_gaps(ours, theirs, alpha)
        if not self.is_crossing:
            return paired.of_means(ours, theirs, alpha)
        return paired.of_crossings(ours, theirs, self.setting, self.kind != "labels_to", alpha)


def entrants(result: PairedRuns, strategy: str) -> list[Entrant]:
    """The best of a grid. Or else a choice that was made on other pools, and its rivals."""
    runs = result.runs[strategy]
    if runs.is_tuned:
        return [Entrant(strategy, variant, 1) for variant in range(len(runs.variants))]
    return [Entrant(strategy, result.best_variant(strategy), len(runs.variants))]


def against(
    result: PairedRuns, reference: Entrant, others: Sequence[Entrant], measure: Measure
) -> list[paired.Contrast]:
    """Each of the others less the reference, with `p` corrected for all these comparisons.

    The best of a grid was picked for doing well on these pools. Its interval and `p` therefore
    hold for every pair of variants that might have been picked, by Bonferroni's inequality.
    """
    theirs, contrasts = measure.outcomes(result, reference), []
    for entrant in others:
        pairs = entrant.best_of * reference.best_of
        contrast = measure.contrast(measure.outcomes(result, entrant), theirs, paired.ALPHA / pairs)
        contrasts.append(contrast._replace(p=pairs * contrast.p))
    corrected = paired.holm([contrast.p for contrast in contrasts]) if contrasts else []
    return [contrast._replace(p=p) for contrast, p in zip(contrasts, corrected, strict=True)]


def rows(
    result: PairedRuns, reference: str | None, measure_name: str | None
) -> list[dict[str, Any]]:
    """The rows of paired.csv."""
    if reference is None:
        reference = result.protocol.reference or next(iter(result.runs))
    if reference not in result.runs:
        raise unknown_name("reference", str(reference), result.runs)
    chosen = [*Measure.usual(result.protocol), Measure.named("stop_labels")]
    if measure_name is not None:
        chosen = [Measure.named(measure_name)]
    base = entrants(result, reference)[-1]
    rivals = [each for name in result.runs for each in entrants(result, name) if each != base]
    keys = result.columns(base.strategy, base.variant)
    about = {"against": reference} | {f"against_{k}": keys[k] for k in ("epsilon", "variant")}

    found = []
    for measure in chosen:
        others = [each for each in rivals if measure.applies(result, each.strategy)]
        if not others or not measure.applies(result, reference):
            continue
        for each, contrast in zip(others, against(result, base, others, measure), strict=True):
            row = result.columns(each.strategy, each.variant) | about | {"measure": measure.name}
            found.append(row | contrast._asdict() | {"pairs": each.best_of * base.best_of})
    return found
