"""Where a model may trail: its gap on new items of each slice.

A sum of gains is a rate, from -1 to 1, times how far two models' outputs are apart. A slice's rate
strays from the whole pool's by a mixture of Gaussians, whose weights are learnt from all slices and
rivals (Stephens's adaptive shrinkage). Where none strays, all are pulled to the pool's rate, so
many slices raise no more false alarms than a few.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from jaxsel.certainty.evidence import BoundedEvidence, Evidence
from jaxsel.core.settings import Settings
from jaxsel.core.status import ConfirmationState, Slice

_STRAYS = np.array([0.03, 0.1, 0.3, 0.7])  # as shares of the spread of one item's rate
_PRIOR_COUNTS = np.array([4, 2, 1, 1])  # as if so many rates had been seen to stray that far
_PRIOR_ITEMS = 10  # like the whole pool's, which each slice borrows
_STEPS, _DRAWS = 30, 400
_TINY = 1e-30


class Part(NamedTuple):
    """A slice, or the whole pool."""

    name: str
    rows: np.ndarray  # [n] its items
    queries: np.ndarray  # the numbers of theirs
    evidence: Evidence  # of those alone
    tolerance: float  # in items


class _Sums(NamedTuple):
    """[K] or [S, K] What a model's gains over each rival come to, on the pool or on each slice."""

    span: np.ndarray  # of all items; the next four are of those with a known gain
    known_span: np.ndarray
    gain: np.ndarray
    squared_span: np.ndarray
    squared_gain: np.ndarray
    lead_at_zero: np.ndarray  # if the gains came to zero
    gain_per_lead: np.ndarray

    @classmethod
    def of(cls, evidence: Evidence, model: int) -> Self:
        assert isinstance(evidence, BoundedEvidence)
        gains, size = evidence.gains(model), evidence.num_models
        span, gain = (values.astype(float) for values in evidence.known_gains(model, gains))
        terms = gains.span[:, :size], span, gain, span**2, gain**2
        at_zero, at_one = (evidence.rough_lead(model, gains, np.full(size, x)) for x in (0.0, 1.0))
        sums = [values.sum(axis=0, dtype=float) for values in terms]
        return cls._make([*sums, at_zero, 1 / (at_one - at_zero).clip(min=_TINY)])

    @property
    def rate(self) -> np.ndarray:
        return self.gain / self.known_span.clip(min=_TINY)


def leads_on(
    slices: Sequence[Part], whole: Evidence, model: int, leads: np.ndarray
) -> list[np.ndarray]:
    """[K, draws] The model's leads on each slice, from those [K, any] on the whole population."""
    pool, rng = _Sums.of(whole, model), np.random.default_rng(0)
    each = _Sums._make(np.stack([_Sums.of(part.evidence, model) for part in slices], axis=1))
    totals = (leads.T[np.arange(_DRAWS) % leads.shape[1]] - pool.lead_at_zero) * pool.gain_per_lead
    overall = (totals / pool.span.clip(min=_TINY)).clip(-1, 1)  # [draws, K]

    # Picked items are no fair sample. What that does to the pool's rate, it does to a slice's too.
    share_unknown = 1 - each.known_span / each.span.clip(min=_TINY)
    rates = each.rate - (pool.rate - overall.mean(axis=0)) * share_unknown
    one_item = np.square(pool.squared_span / pool.known_span.clip(min=_TINY)) + _TINY
    variance = (pool.squared_gain + one_item) / (pool.squared_span + one_item)
    noise = variance * (each.squared_span + _TINY) / (np.square(each.known_span) + 1e-6 * _TINY)
    strays = variance * np.square(_STRAYS)[:, None]  # [strays, K]
    chances = _chances_of_strays(rates - overall.mean(axis=0), noise + overall.var(axis=0), strays)

    def leads_of(s: int, size: int) -> np.ndarray:
        lots = rng.random((_DRAWS, 1, whole.num_models))
        stray = np.take_along_axis(strays, (lots > chances[s, :-1].cumsum(axis=0)).sum(axis=1), 0)
        trust = stray / (stray + noise[s])
        rate = overall + trust * (rates[s] - overall)
        rate += np.sqrt(stray * (1 - trust)) * rng.standard_normal(rate.shape)
        own = size / (size + _PRIOR_ITEMS)
        span = own * each.span[s] + (1 - own) * pool.span * size / whole.num_items
        gain_per_lead = own * each.gain_per_lead[s] + (1 - own) * pool.gain_per_lead
        return (each.lead_at_zero[s] + rate.clip(-1, 1) * span / gain_per_lead.clip(min=_TINY)).T

    return [leads_of(s, len(part.rows)) for s, part in enumerate(slices)]


def described(
    part: Part,
    leads: np.ndarray,
    rivals: Sequence[str],
    settings: Settings,
    state: ConfirmationState | None,
) -> Slice:
    """From the leads [rivals, draws] on that slice, and the state of any test on it."""
    tail, gaps = (1 - settings.confidence) / 2, -100 * leads / len(part.rows)
    low, high = np.quantile(gaps.max(axis=0), [tail, 1 - tail])
    trails = (gaps > settings.tolerance + 1e-9).mean(axis=1)
    # A small slice can fail on the pool's own items by luck, which is no reason for a flag.
    is_flagged = trails.max() >= (0.5 if state == "refuted" else 1 - tail)
    return Slice(
        name=part.name,
        items=len(part.rows) // settings.repeats,
        rival=rivals[np.lexsort((gaps.mean(axis=1), trails))[-1]],
        gap_low=round(float(low), 4) + 0.0,
        gap_high=round(float(high), 4) + 0.0,
        flagged=bool(is_flagged and state != "confirmed"),
        state="open" if state == "out_of_reach" else state,
    )


def _chances_of_strays(deviations: np.ndarray, noise: np.ndarray, strays: np.ndarray) -> np.ndarray:
    """[S, strays, K] Which of the variances each deviation [S, K] came from, by EM."""
    variances = noise[:, None] + strays
    logs = -0.5 * (np.square(deviations)[:, None] / variances + np.log(variances))
    likelihoods, counts = np.exp(logs - logs.max(axis=1, keepdims=True)), _PRIOR_COUNTS
    for _ in range(_STEPS):
        chances = counts[:, None] * likelihoods
        chances /= chances.sum(axis=1, keepdims=True)
        counts = _PRIOR_COUNTS + chances.sum(axis=(0, 2))
    return chances
