"""Whether two backends' results agree, up to the near-ties that rounding may break either way.

A run is one variant on one pool. Once two backends have picked different items, they hold different
labels and nothing later in that run can be compared. So a run is compared up to that pick, which
is a near-tie only if both backends gave their pick the same score. A wrong rule for ties would pass
that test, but not the limit on how often it may happen.
"""

import dataclasses
import itertools
import math

import numpy as np

from jaxsel.engine.results import measures
from jaxsel.engine.results.result import Result
from jaxsel.engine.results.runs import Runs

SCORE_TOLERANCE = 1e-3  # relative; near ε = 0.5, two layouts on one CPU already differ by 1e-4
CONFIDENCE_TOLERANCE = 0.01  # a confidence is a share of draws, some of which lie on the edge
MOST_NEAR_TIES = 0.02  # of the picks compared
MOST_UNEXPLAINED = 0.02  # of the runs without a trace


@dataclasses.dataclass(frozen=True)
class Agreement:
    near_ties: np.ndarray  # [R, V] the runs that rounding sent different ways
    faults: list[str]  # real disagreements
    picks: int | None = None  # how many were compared
    score_error: float | None = None  # the largest, relative


def of_traces(ours: Result, theirs: Result, has_exact_leader: bool) -> Agreement:
    """Compares one strategy's traced runs. An exact leader is one that whole numbers decide."""
    a, b = _runs(ours), _runs(theirs)
    assert a.picks is not None and b.picks is not None
    # [R, V, B + 1] Whether both hold the same labels, after 0, 1, … of them.
    is_same = np.logical_and.accumulate(_same_picks(a.picks, b.picks, ours), axis=-1)
    is_level = np.pad(is_same, ((0, 0), (0, 0), (1, 0)), constant_values=True)
    is_compared = is_level[..., :-1] & ((a.picks >= 0) | (b.picks >= 0))
    score_error = float(_score_errors(a, b)[is_compared].max(initial=0))
    other_model = is_level & (a.recommended != b.recommended)
    near_ties = ~is_same[..., -1] | other_model.any(axis=-1)

    faults = []
    if not is_compared.any():
        faults.append("nothing was picked")
    if score_error > SCORE_TOLERANCE:
        faults.append(f"scores differ by {score_error:.1e}")
    if has_exact_leader and other_model.any():
        faults.append("the same labels give another recommendation")
    # A run whose recommendation differs throughout counts each time.
    if (~is_same[..., -1]).sum() + other_model.sum() > MOST_NEAR_TIES * is_compared.sum():
        faults.append("too many choices differ for near-ties")
    if (_confidence_errors(a, b)[is_level & ~other_model] > CONFIDENCE_TOLERANCE).any():
        faults.append("confidences differ")
    near_ties |= _stops_differ(ours, theirs)
    faults += _summary_faults(ours, theirs, near_ties)
    return Agreement(near_ties, faults, int(is_compared.sum()), score_error)


def of_curves(ours: Result, theirs: Result, traced: Agreement) -> Agreement:
    """Compares runs that kept no picks, given how the same runs agreed with a trace."""
    a, b = _runs(ours), _runs(theirs)
    is_other = (a.recommended != b.recommended) | (_confidence_errors(a, b) > CONFIDENCE_TOLERANCE)
    differs = is_other.any(axis=-1) | _stops_differ(ours, theirs)
    faults = _summary_faults(ours, theirs, differs)
    # This is another compiled program, so it may meet a few near-ties of its own.
    if (unexplained := (differs & ~traced.near_ties).sum()) > MOST_UNEXPLAINED * differs.size:
        faults.append(f"{unexplained} runs differ that had no near-tie with a trace")
    return Agreement(differs, faults)


def differing_figures(ours: Result, theirs: Result) -> list[str]:
    """The columns in which the summaries differ."""
    rows = zip(ours.summary(), theirs.summary(), strict=True)
    return sorted({key for a, b in rows for key in a | b if not _is_close(a.get(key), b.get(key))})


def _same_picks(a: np.ndarray, b: np.ndarray, result: Result) -> np.ndarray:
    """[R, V, B] A round of grades is a set, so only its last pick can differ."""
    if not result.protocol.is_in_rounds:
        return a == b
    is_same = np.ones(a.shape, bool)
    for start, end in itertools.pairwise(result.protocol.round_ends(result.model_gaps.shape[1])):
        ours, theirs = (np.sort(picks[..., start:end]) for picks in (a, b))
        is_same[..., end - 1] = (ours == theirs).all(axis=-1)
    return is_same


def _is_close(a: object, b: object) -> bool:
    if isinstance(a, float) and isinstance(b, float):
        return math.isclose(a, b, rel_tol=1e-5)  # costs are summed in float32
    return a == b


def _summary_faults(ours: Result, theirs: Result, near_ties: np.ndarray) -> list[str]:
    pools = np.flatnonzero(~near_ties.any(axis=1))
    figures = differing_figures(_on(ours, pools), _on(theirs, pools)) if pools.size else []
    return [f"summaries differ in {', '.join(figures)}"] if figures else []


def _on(result: Result, pools: np.ndarray) -> Result:
    runs = _runs(result)
    arrays = {key: v[pools] for key, v in vars(runs).items() if isinstance(v, np.ndarray)}
    kept = {runs.strategy: Runs(**vars(runs) | arrays)}
    return dataclasses.replace(result, model_gaps=result.model_gaps[pools], runs=kept)


def _runs(result: Result) -> Runs:
    (runs,) = result.runs.values()
    return runs


def _score_errors(a: Runs, b: Runs) -> np.ndarray:
    """[R, V, B] Relative to the score, or to the run's typical one where it passes through zero."""
    assert a.scores is not None and b.scores is not None
    sizes = np.ma.masked_invalid(np.abs(b.scores))
    scale = np.maximum(sizes.filled(0), np.ma.median(sizes, axis=-1, keepdims=True).filled(0))
    return _distances(a.scores, b.scores) / scale.clip(min=1e-30)


def _confidence_errors(a: Runs, b: Runs) -> np.ndarray:
    if a.confidence is None or b.confidence is None:
        return np.zeros(a.recommended.shape)
    return _distances(a.confidence, b.confidence)


def _distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Infinite where only one of them is NaN."""
    is_equal = (a == b) | (np.isnan(a) & np.isnan(b))
    with np.errstate(invalid="ignore"):
        distances = np.abs(a.astype(float) - b)
    return np.where(is_equal, 0, np.where(np.isnan(distances), np.inf, distances))


def _stops_differ(ours: Result, theirs: Result) -> np.ndarray:
    """[R, V] Confidences within the tolerance may still lie on either side of the threshold."""
    a, b = _runs(ours), _runs(theirs)
    if a.confidence is None or b.confidence is None:
        return np.zeros(a.recommended.shape[:2], bool)
    stops = [measures.first_stops(each, ours.protocol) for each in (a.confidence, b.confidence)]
    return stops[0] != stops[1]
