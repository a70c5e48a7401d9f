"""Works out what a user's study shows, and whether it can be trusted."""

import dataclasses
import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from scipy import stats

from jaxsel.core import intervals
from jaxsel.errors import InputError
from jaxsel.trials import adaptivity
from jaxsel.trials.columns import is_known
from jaxsel.trials.logs import Log, read_log

LEVEL = 0.03  # the share of random studies that are flagged, which leaves a margin under 5%
_POWER = 0.8


@dataclasses.dataclass(frozen=True, kw_only=True)
class Group:
    """The trials of one variant."""

    name: str
    trials: int
    mean: float
    mean_interval: tuple[float, float] | None  # None for a single trial
    best: float
    best_interval: None = None  # trials cannot bound how good an untried setting may be


@dataclasses.dataclass(frozen=True, kw_only=True)
class Correlation:
    """The rank correlation of one hyperparameter with the score."""

    parameter: str
    kind: str  # "spearman" for numbers; for categories "eta", which has no sign
    value: float
    p_value: float


@dataclasses.dataclass(frozen=True, kw_only=True)
class Comparison:
    """The lead of the variant with the best mean over the one with the second best."""

    leader: str
    rival: str
    lead: float
    interval: tuple[float, float]  # allows for the choice of these two from all the variants
    settled: bool  # the interval is above zero, and the trials were not flagged as adaptive
    random_trials_needed: int | None  # of each, for a t-test to find this lead; None if it is 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Audit:
    """What `audit` found. The fields are the keys of `jaxsel audit --json`."""

    score: str  # the column of scores
    minimize: bool
    confidence: float
    trials: int  # the number of finished trials
    left_out: dict[str, int]  # the number of other trials, for each reason
    hyperparameters: list[str]  # the columns that were taken for settings
    ordered_by: str | None  # the column that gave the order; None if the rows did
    adaptive: bool  # False is no proof of random trials, because the test can miss
    adaptive_p_value: float | None  # None if the trials were not tested
    untested_because: str | None
    whole_grid: bool
    groups: list[Group]  # from the best mean down
    correlations: list[Correlation]  # from the strongest down
    comparison: Comparison | None  # None without `by`, or if a leading variant has a single trial
    by: str | None = None  # the column of variants; without it, all trials are one group
    study: str | None = None  # its name in Optuna
    direction_recorded: bool = False  # `minimize` comes from the study itself


def audit(
    trials: Any,
    by: str | None = None,
    *,
    study: str | None = None,
    score: str | None = None,
    minimize: bool | None = None,
    ignore: Sequence[str] = (),
    confidence: float = 0.95,
) -> Audit:
    """Compares the variants of a hyperparameter study, and tests whether an optimiser biased it.

    An optimiser spends its trials where scores are high, so a variant's mean score describes where
    the optimiser went and not the variant. Random trials are equally likely in any order. The test
    measures how closely each trial follows the winners before it, and ranks that among shuffles:

        p = (1 + shuffles that follow the winners as closely) / (1 + shuffles)

    A study is flagged as adaptive if p ≤ 0.03. docs/methods/trials.md has the method.

    Args:
        trials: An Optuna study, or the path or URL of its storage, which is only read. Or the path
            of a table, or a data frame, with a row for each trial. The exports of Optuna,
            scikit-learn, Ray Tune and Weights & Biases are read as they are.
        by: The column of the variants to compare, if any. A prefix such as `params_` may be left
            off.
        study: The name of the study, if the storage holds several.
        score: The column of scores, if it is not value, score, accuracy or mean_test_score. Of an
            Optuna study with several objectives, the name or number of one.
        minimize: Whether lower scores are better. By default an Optuna study's own direction
            counts, and higher is better in a table.
        ignore: Columns that would pass for hyperparameters but are not, such as other results.
        confidence: The level of every interval, between 0 and 1.

    Returns:
        An `Audit`, with each variant's scores, the lead of the best one, and the test's result.

    Raises:
        InputError: If a column is missing or unreadable, or if there are fewer than 10 finished
            trials, or `by` does not give 2 to 20 variants, or `minimize` contradicts the study.

    Examples:
        >>> import pandas as pd
        >>> grid = pd.DataFrame({"loss": ["log"] * 5 + ["hinge"] * 5, "depth": [1, 2, 3, 4, 5] * 2})
        >>> grid["score"] = [81, 83, 84, 82, 80, 71, 74, 73, 72, 70]
        >>> found = audit(grid, by="loss")
        >>> found.whole_grid, found.comparison.leader, found.comparison.lead
        (True, 'log', 10.0)

    References:
        Fostiropoulos, Brown and Itti, "Trustworthy model evaluation on a budget", 2023.
    """
    log = read_log(trials, by, score, ignore, study=study, minimize=minimize)
    return audit_log(log, confidence)


def audit_log(log: Log, confidence: float = 0.95) -> Audit:
    if not isinstance(confidence, Real) or not 0 < float(confidence) < 1:
        raise InputError(f"confidence must be between 0 and 1, such as 0.95, not {confidence!r}.")

    gains = -log.scores if log.minimize else log.scores
    settings = [values for name, values in log.parameters.items() if name != log.group_name]
    untested_because = "the trials cover a whole grid" if log.is_whole_grid else log.order_lost
    if not settings and log.group_name is None:
        untested_because = "no hyperparameter varies between the trials"
    p_value = None if untested_because else adaptivity.p_value(gains, log.groups, settings)
    adaptive = p_value is not None and p_value <= LEVEL

    names = sorted(set(log.groups), key=lambda name: (-gains[log.groups == name].mean(), name))
    scores_of = {name: log.scores[log.groups == name] for name in names}
    gains_of = {name: gains[log.groups == name] for name in names}
    correlations = (_correlation(name, v, log.scores) for name, v in log.parameters.items())
    return Audit(
        score=log.score_name,
        minimize=log.minimize,
        confidence=confidence,
        trials=len(log.scores),
        left_out=log.left_out,
        hyperparameters=list(log.parameters),
        ordered_by=log.ordered_by,
        adaptive=adaptive,
        adaptive_p_value=p_value,
        untested_because=untested_because,
        whole_grid=log.is_whole_grid,
        groups=describe_groups(scores_of, log.minimize, confidence),
        correlations=sorted(filter(None, correlations), key=lambda each: -abs(each.value)),
        comparison=compare(gains_of, adaptive, confidence) if log.group_name else None,
        by=log.group_name,
        study=log.study,
        direction_recorded=log.direction_recorded,
    )


def describe_groups(
    scores_of: dict[str, np.ndarray], minimize: bool, confidence: float
) -> list[Group]:
    """Returns the mean, its interval and the best of each variant's scores."""
    reach, groups = _pooled_reach(scores_of), []
    for name, scores in scores_of.items():
        mean = intervals.of_mean(scores, reach, confidence) if len(scores) > 1 else None
        groups.append(
            Group(
                name=name,
                trials=len(scores),
                mean=float(scores.mean()),
                mean_interval=(mean.low, mean.high) if mean else None,
                best=float(scores.min() if minimize else scores.max()),
            )
        )
    return groups


def _pooled_reach(scores_of: dict[str, np.ndarray]) -> tuple[float, float]:
    """If a trial of one variant strayed far from its mean, a trial of any variant might."""
    return intervals.likely_reach(np.concatenate([s - s.mean() for s in scores_of.values()]))


def compare(
    gains_of: dict[str, np.ndarray], adaptive: bool, confidence: float
) -> Comparison | None:
    """Compares the first two variants, which have the best means. Higher gains are better."""
    leader, rival = list(gains_of)[:2]
    first, second = gains_of[leader], gains_of[rival]
    if min(len(first), len(second)) < 2:
        return None
    # Any pair could have come out on top, so the pairs share the chance of a miss (Bonferroni).
    level = 1 - (1 - confidence) / math.comb(len(gains_of), 2)
    reach = _pooled_reach(gains_of)
    lead = intervals.of_difference(
        intervals.of_mean(first, reach, level), intervals.of_mean(second, reach, level)
    )
    return Comparison(
        leader=leader,
        rival=rival,
        lead=lead.value,
        interval=(lead.low, lead.high),
        settled=lead.low > 0 and not adaptive,
        random_trials_needed=_trials_needed(first, second, confidence),
    )


def _trials_needed(first: np.ndarray, second: np.ndarray, confidence: float) -> int | None:
    """Returns the size of each group at which a t-test would find the observed lead."""
    lead = first.mean() - second.mean()
    spread = np.hypot(first.std(ddof=1), second.std(ddof=1))
    if lead <= 1e-12 * spread:  # such a lead is only rounding
        return None
    z, z_power = stats.norm.ppf([(1 + confidence) / 2, _POWER])
    for_z_test = ((z + z_power) * spread / lead) ** 2
    return max(math.ceil(for_z_test + z**2 / 4), 3)  # Guenther's allowance for the t-test


def _correlation(name: str, values: np.ndarray, scores: np.ndarray) -> Correlation | None:
    scores, values = scores[is_known(values)], values[is_known(values)]
    levels = set(values.tolist())
    if len(levels) < 2 or len(set(scores)) < 2 or len(values) < 3:
        return None
    if values.dtype != object:
        rho, p = stats.spearmanr(values, scores)
        return Correlation(parameter=name, kind="spearman", value=float(rho), p_value=float(p))
    if len(levels) == len(values):  # a text that never repeats is a name, and not a setting
        return None
    statistic, p = stats.kruskal(*(scores[values == level] for level in sorted(levels)))
    eta = math.sqrt(max(statistic, 0) / (len(scores) - 1))
    return Correlation(parameter=name, kind="eta", value=eta, p_value=float(p))
