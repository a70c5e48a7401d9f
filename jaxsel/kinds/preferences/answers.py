"""Votes as people type them."""

import statistics
from collections.abc import Sequence

from jaxsel.core.answer import Event
from jaxsel.core.settings import Settings, Vocabulary
from jaxsel.errors import InputError
from jaxsel.formats.columns.spelling import means_no_label
from jaxsel.formats.exchange.votes import CHOICES, side_meant


class VoteReader:
    events: Sequence[Event] = ()

    def __init__(self, vocabulary: Vocabulary, may_grow: bool) -> None:
        pass

    def survey(self, typed: Sequence[str], origin: str) -> list[str]:
        return []

    def is_gap(self, typed: str) -> bool:
        return means_no_label(typed)

    def meant_by(self, typed: str) -> str:
        if not (side := side_meant(typed)):
            raise InputError(f"the vote {typed!r:.60} is none of left, right and tie.")
        return side


def middle_vote(said: Sequence[str], settings: Settings) -> str | None:
    """If half say left and half right, it is a dispute. Between a side and a tie, it is a tie."""
    places = list(map(CHOICES.index, said))
    low, high = statistics.median_low(places), statistics.median_high(places)
    return CHOICES[low] if low == high else "tie" if high - low == 1 else None
