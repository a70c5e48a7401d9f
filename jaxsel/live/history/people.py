"""How often each person errs, from the items that several people answered.

An answer is wrong if it conflicts with the label that stands. Hard items make everyone err, so a
person is set against the others on the same items: of two equally careful people, each loses half
of their disputes, however hard those are. A bet on losing more is valid whenever one looks.
"""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterable

from jaxsel.core.settings import Settings
from jaxsel.core.shares import wilson
from jaxsel.core.status import Person
from jaxsel.live.history.votes import Case, conflict

_FALSE_ALARMS = 0.05  # the most often that anyone in a team of equals is ever flagged
_BETS = {0.9: 0.8, 0.4: 0.2}  # each stake on losing a dispute, and its share of the wealth
_USUAL_ERROR, _CARELESS_ERROR, _ODDS_OF_CARELESS = 0.12, 0.7, 0.2


@dataclasses.dataclass
class Record:
    labels: int = 0
    skips: int = 0
    set_aside: int = 0
    right: int = 0  # on items that others answered too
    wrong: int = 0
    undecided: int = 0
    agreements: list[bool] = dataclasses.field(default_factory=list)  # with the others alone
    log_wealth: dict[float, float] = dataclasses.field(
        default_factory=lambda: dict.fromkeys(_BETS, 0.0)
    )

    @property
    def is_in_doubt(self) -> bool:
        """Whether their next answers deserve a check."""
        log_odds = math.log(_ODDS_OF_CARELESS)
        log_odds += self.wrong * math.log(_CARELESS_ERROR / _USUAL_ERROR)
        return log_odds + self.right * math.log((1 - _CARELESS_ERROR) / (1 - _USUAL_ERROR)) > 0

    def is_flagged(self, team_size: int) -> bool:
        wealth = sum(_BETS[stake] * math.exp(min(w, 50)) for stake, w in self.log_wealth.items())
        return wealth >= team_size / _FALSE_ALARMS

    def count_dispute(self, has_lost: bool, chance_to_lose: float) -> None:
        for stake in _BETS:
            self.log_wealth[stake] += math.log1p(stake * (has_lost / chance_to_lose - 1))


def records(cases: Iterable[Case], settings: Settings) -> dict[str, Record]:
    found = defaultdict[str, Record](Record)
    for case in cases:
        for name in case.aside:
            found[name].set_aside += 1
        for name, vote in case.votes.items():
            found[name].labels += bool(vote.labels)
            found[name].skips += not vote.labels
        if case.heard > 1 and case.said[1:]:
            _compare(case, settings, found)
    return dict(found)


def _compare(case: Case, settings: Settings, found: dict[str, Record]) -> None:
    labels = {name: vote.label for name, vote in case.votes.items() if vote.label is not None}
    standing = case.standing(settings)
    truth = standing.label if standing else None
    losers = {name for name in labels if truth and conflict(labels[name], truth, settings)}
    for name, label in labels.items():
        record, others = found[name], case.after({"kind": "retract", "by": name}).standing(settings)
        if others and others.label is not None:
            record.agreements.append(label == others.label)
        record.undecided += truth is None
        record.wrong += name in losers
        record.right += truth is not None and name not in losers
        if 0 < len(losers) < len(labels):
            # A third person is often asked only after two differ, so the chance is never a third.
            record.count_dispute(name in losers, max(len(losers) / len(labels), 0.5))


def people(cases: Iterable[Case], settings: Settings) -> list[Person]:
    """From the busiest down."""
    found = records(cases, settings)
    busiest = sorted(found, key=lambda name: (-found[name].labels, name))
    return [_person(name, found[name], len(found), settings.confidence) for name in busiest]


def _person(name: str, record: Record, team_size: int, confidence: float) -> Person:
    agreements, checked = record.agreements, record.right + record.wrong + record.undecided
    most_wrong = record.wrong + record.undecided
    return Person(
        name=name,
        answers=record.labels,
        skips=record.skips,
        set_aside=record.set_aside,
        compared=len(agreements),
        agreement=sum(agreements) / len(agreements) if agreements else None,
        error_low=wilson(record.wrong, checked, confidence)[0] if checked else None,
        error_high=wilson(most_wrong, checked, confidence)[1] if checked else None,
        flagged=record.is_flagged(team_size),
    )
