"""Where the model stands that was put to the test, and whether it may pass."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxsel.certainty.evidence import counted
from jaxsel.core.settings import Settings
from jaxsel.core.status import Gate, Verdict
from jaxsel.live.history.ledger import Tested
from jaxsel.live.verdict import ranking
from jaxsel.live.verdict.slices import Part


class Pair(NamedTuple):
    """A model, and its only rival if it has one."""

    model: int
    against: int | None = None

    @classmethod
    def of(cls, tested: Tested, settings: Settings) -> "Pair | None":
        """None without a test, and if one of its models was dropped."""
        is_dropped = not {tested.candidate, tested.against} <= {None, *settings.models}
        if tested.candidate is None or is_dropped:
            return None
        against = None if tested.against is None else settings.models.index(tested.against)
        return cls(settings.models.index(tested.candidate), against)

    def rivals(self, settings: Settings) -> np.ndarray:
        claim = dataclasses.replace(settings.claim, against=self.against)
        is_rival = claim.rivals(len(settings.models))
        return np.flatnonzero(is_rival & (np.arange(is_rival.size) != self.model))


def chance_on(part: Part, leads: np.ndarray, model: int, rivals: np.ndarray) -> float:
    """That no rival beats the model by more than the tolerance, from its leads [K, draws] there."""
    lead = counted(part.evidence).final_lead(model)[np.r_[model, rivals]]
    gaps = -leads[rivals].min(axis=0, initial=np.inf)
    return ranking.chance_within(gaps, lead, part.tolerance, part.evidence.metric)


def chance_on_all(chances: Sequence[float]) -> float:
    is_counted = 0 in chances or min(chances) == 1
    return min(chances) if is_counted else ranking.unproved(math.prod(chances))


def gate(verdict: Verdict, candidate: str | None) -> Gate:
    """Once a model was put to the test, the gate is about it, however sure another one is."""
    if verdict.positives == 0:  # every model scores alike, which shows nothing
        return "undecided"
    if candidate is None:
        return "passed" if verdict.level == "certain" else "undecided"
    chance, state = verdict.candidate_chance, verdict.confirmation and verdict.confirmation.state
    if chance == 0 or state == "refuted":
        return "failed"
    return "passed" if chance == 1 or state == "confirmed" else "undecided"
