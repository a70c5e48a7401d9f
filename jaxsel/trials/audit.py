"""What a user's study shows, and whether it can be trusted."""

import dataclasses
import math

import numpy as np
from scipy import stats

from jaxsel.trials import adaptivity, welch
from jaxsel.trials.logs import Log

LEVEL = 0.04  # so that under 5% of random studies are flagged
_POWER = 0.8


@dataclasses.dataclass(frozen=True, kw_only=True)
class Group:
    """Intervals are at 95%, and None for a group of one trial."""

    name: str
    trials: int
    mean: float
    mean_interval: tuple[float, float] | None
    best: float
    best_interval: tuple[float, float] | None  # bootstrapped, so it ends at the best itself


@dataclasses.dataclass(frozen=True, kw_only=True)
class Correlation:
    parameter: str
    kind: str  # "spearman" for numbers; for categories "eta", which has no sign
    value: float
    p_value: float


@dataclasses.dataclass(frozen=True, kw_only=True)
class Comparison:
    """Of the two groups with the best means."""

    leader: str
    rival: str
    lead: float
    interval: tuple[float, float]
    settled: bool
    random_trials_needed: int | None  # of each, to find a lead of this size; None if it is nil


@dataclasses.dataclass(frozen=True, kw_only=True)
class Audit:
    score: str
    minimize: bool
    trials: int
    left_out: dict[str, int]
    adaptive: bool
    adaptive_p_value: float | None  # None if it could not be tested
    whole_grid: bool
    groups: list[Group]  # from the best mean down
    correlations: list[Correlation]
    comparison: Comparison | None


def audit(log: Log, minimize: bool = False) -> Audit:
    sign = -1 if minimize else 1
    varied = {name: v for name, v in log.parameters.items() if len(set(v.astype(str))) > 1}
    whole_grid = adaptivity.is_whole_grid(varied.values())
    p_value = None
    if log.has_order and varied and not whole_grid:
        p_value = adaptivity.p_value(sign * log.scores, log.groups, varied.values())
    adaptive = p_value is not None and p_value <= LEVEL
    groups = [
        _group(name, log.scores[log.groups == name], sign) for name in sorted(set(log.groups))
    ]
    groups.sort(key=lambda group: -sign * group.mean)
    found = (_correlation(name, values, log.scores) for name, values in varied.items())
    return Audit(
        score=log.score_name,
        minimize=minimize,
        trials=len(log.scores),
        left_out=log.left_out,
        adaptive=adaptive,
        adaptive_p_value=p_value,
        whole_grid=whole_grid,
        groups=groups,
        correlations=sorted(filter(None, found), key=lambda each: -abs(each.value)),
        comparison=_comparison(log, groups, sign, adaptive),
    )


def _group(name: str, scores: np.ndarray, sign: int) -> Group:
    size, ranked = len(scores), sign * np.sort(sign * scores)
    mean_interval = best_interval = None
    if size > 1:
        reach = float(stats.t.ppf(0.975, size - 1) * stats.sem(scores))
        mean_interval = (scores.mean() - reach, scores.mean() + reach)
        # A resample's best is among the worst k with probability (k / size)^size.
        ends = ranked[math.ceil(size * 0.025 ** (1 / size)) - 1], ranked[-1]
        best_interval = (min(ends), max(ends))
    return Group(
        name=name,
        trials=size,
        mean=scores.mean(),
        mean_interval=mean_interval,
        best=ranked[-1],
        best_interval=best_interval,
    )


def _correlation(name: str, values: np.ndarray, scores: np.ndarray) -> Correlation | None:
    known = values != "" if values.dtype == object else ~np.isnan(values)
    values, scores = values[known], scores[known]
    levels = set(values.tolist())
    if len(levels) < 2 or len(set(scores)) < 2 or len(values) < 3:
        return None
    if values.dtype != object:
        rho, p_value = stats.spearmanr(values, scores)
        return Correlation(parameter=name, kind="spearman", value=rho, p_value=p_value)
    if len(levels) == len(values):  # a name or a time, not a setting
        return None
    statistic, p_value = stats.kruskal(*(scores[values == level] for level in sorted(levels)))
    eta = math.sqrt(max(statistic, 0) / (len(scores) - 1))
    return Correlation(parameter=name, kind="eta", value=eta, p_value=p_value)


def _comparison(log: Log, groups: list[Group], sign: int, adaptive: bool) -> Comparison | None:
    if min(group.trials for group in groups[:2]) < 2:
        return None
    first, second = (welch.Sample.of(sign * log.scores, log.groups == g.name) for g in groups[:2])
    lead, (low, high) = float(first.mean - second.mean), map(float, welch.difference(first, second))
    needed = None
    if lead > 0:
        z, z_power = stats.norm.ppf([0.975, _POWER])
        normal = (z + z_power) ** 2 * (first.variance + second.variance) / lead**2
        needed = max(math.ceil(normal + z**2 / 4), 3)  # Guenther's allowance for the t-test
    return Comparison(
        leader=groups[0].name,
        rival=groups[1].name,
        lead=lead,
        interval=(low, high),
        settled=low > 0 and not adaptive,
        random_trials_needed=needed,
    )
