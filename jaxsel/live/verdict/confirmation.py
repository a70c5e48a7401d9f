"""The confirmation of a live selection, whose draws are stored and whose answers may come late."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxsel.certainty.attempts import attempt_at
from jaxsel.certainty.bets import Draw
from jaxsel.certainty.evidence import testable
from jaxsel.certainty.outlook import Progress
from jaxsel.certainty.population_outlook import answers_to_decide
from jaxsel.core.answer import Event
from jaxsel.core.claim import Claim
from jaxsel.core.partition import Partition
from jaxsel.core.status import Confirmation, ConfirmationState, Difference
from jaxsel.live.history.ledger import Ledger, ask_event
from jaxsel.live.verdict import difference
from jaxsel.live.verdict.slices import Part

_AT_ONCE = 10  # draws
_EAGERNESS = 4.0  # the factor on a slice's share of the draws, for each standard error of suspicion
_MOST_SUSPECT = 4
_OVERTAKEN = 0.05  # a candidate this unlikely to be within the tolerance is not worth more labels
_CLEAR_LAG = 10  # items by which it must also trail on the labels, if the tolerance is more


class Standing(NamedTuple):
    state: ConfirmationState
    remaining: int | None  # a forecast of the answers that it still needs
    is_counted_out: bool = False


class PartTest:
    """The test on one part of the pool, replayed in the order drawn with today's labels."""

    def __init__(self, part: Part, ledger: Ledger, claim: Claim, groups: Partition | None) -> None:
        assert ledger.freeze
        self._part, self._freeze, self._ledger = part, ledger.freeze, ledger
        stored = np.array([draw["item"] for draw in ledger.draws], int)
        own = np.flatnonzero(np.isin(stored, part.rows))
        self.drawn = np.searchsorted(part.rows, stored[own]).tolist()
        draws = [
            Draw(item, ledger.draws[n]["scale"]) for item, n in zip(self.drawn, own, strict=True)
        ]
        self._needs = [self._queries_for(draw) for draw in draws]
        # Pending draws at the end are left out, since they cannot decide anything.
        answered = (n for n, needs in enumerate(self._needs, 1) if ledger.answers.keys() & needs)
        self._num_settled = max(answered, default=0)
        self.test = attempt_at(
            part.evidence,
            self._freeze.candidate,
            dataclasses.replace(claim, tolerance=part.tolerance),
            settled=ledger.queries.mask(self._freeze.touched)[part.queries],
            draws=draws[: self._num_settled],
            number=self._freeze.number,
            groups=groups and groups.part_of[part.rows],
            seed=ledger.settings.seed,
        )

    @property
    def settled_queries(self) -> list[int]:
        return [query for needs in self._needs[: self._num_settled] for query in needs]

    @property
    def suspicion(self) -> float:
        """By how many standard errors the candidate trails its worst open rival on the labels."""
        gains = self.test.known_gains.at_worst[:, : self.test.is_open.size].astype(float)
        squares = np.square(gains)
        errors = np.sqrt(squares.sum(axis=0) + squares.max(initial=1e-30))
        return float((-gains.sum(axis=0) / errors)[self.test.is_open].max(initial=0))

    def requests(self) -> Iterator[list[Event]]:
        """One new query at a time, after the draws that led to it. One asked before is free."""
        touched, events = self._ledger.touched, list[Event]()
        owed = [query for needs in self._needs for query in needs if query not in touched]
        yield from ([ask_event(query)] for query in reversed(owed))
        for draw in self._fresh_draws():
            item = int(self._part.rows[draw.item])
            events.append({"kind": "draw", "item": item, "scale": draw.scale})
            for query in reversed(self._queries_for(draw)):
                if query not in touched:
                    yield [*events, ask_event(query)]
                    events = []
        yield events

    def standing(self, leads: np.ndarray, chance: float) -> Standing:
        """`chance` is that of the claim on this part, which is 0 or 1 only by counting."""
        test, ledger = self.test, self._ledger
        # Counting has the last word, and it also sees the labels that a review has changed.
        is_counted_out = test.is_counted_out or (test.is_decided and chance == 0)
        if is_counted_out or (test.is_refuted and chance < 1):
            return Standing("refuted", None, is_counted_out)
        if test.is_decided:
            return Standing("confirmed", 0)
        is_answered, is_pending = (
            ledger.queries.mask(some)[self._part.queries]
            for some in (ledger.answers, ledger.pending)
        )
        on_pool = ledger.kind.guarantees.answers_to_confirm
        forecast = on_pool if ledger.settings.scope == "pool" else answers_to_decide
        remaining = forecast(Progress[Any](test, is_answered, is_pending, leads))
        return Standing("out_of_reach" if remaining is None else "open", remaining)

    def _queries_for(self, draw: Draw) -> list[int]:
        own = testable(self._part.evidence).queries_for(self._freeze.candidate, draw)
        return self._part.queries[own].tolist()

    def _fresh_draws(self) -> Iterator[Draw]:
        drawable = self.test.drawable.copy()
        drawable[self.drawn] = False
        first_item = self._part.rows[0]  # so that each slice has draws of its own
        seeds = [self._ledger.settings.seed, self._freeze.number, len(self.drawn), first_item]
        rng = np.random.default_rng(seeds)
        while some := self.test.draw(drawable, jax.random.key(rng.integers(2**31)), _AT_ONCE):
            drawable[[draw.item for draw in some]] = False
            yield from some


class LiveConfirmation:
    """The latest attempt: one test of the whole pool, or one of each slice, which all must pass."""

    def __init__(
        self, parts: Sequence[Part], ledger: Ledger, claim: Claim, groups: Partition | None
    ) -> None:
        assert ledger.freeze
        self._freeze, self._ledger, self.candidate = ledger.freeze, ledger, ledger.freeze.candidate
        self.claim = dataclasses.replace(claim, slices=len(parts))
        self.parts = [PartTest(part, ledger, self.claim, groups) for part in parts]

    @property
    def is_against_all(self) -> bool:
        """Whether to pass means to be within the tolerance of the best, on the whole."""
        is_rival = self.claim.rivals(len(self._ledger.settings.models))
        return bool(np.delete(is_rival, self.candidate).all()) and not self._freeze.each_slice

    def draws(self, count: int) -> Iterator[Event]:
        """Until `count` new queries are asked for.

        Suspect parts get more of them. One failure ends the attempt, and if all parts pass, their
        order has cost nothing.
        """
        spent = {part: len(part.drawn) for part in self.parts if not part.test.is_decided}
        requests = {part: part.requests() for part in spent}
        shares = {part: _EAGERNESS ** min(part.suspicion, _MOST_SUSPECT) for part in spent}
        while count and spent:
            part = min(spent, key=lambda part: spent[part] / shares[part])
            events = next(requests[part])
            yield from events
            if events and events[-1]["kind"] == "ask":
                spent[part] += len(events) - 1
                count -= 1
            else:
                del spent[part]

    def outcome(
        self, standings: Sequence[Standing], finals: np.ndarray, order: np.ndarray, chance: float
    ) -> tuple[Confirmation, int | None]:
        """Its state, and a forecast of the answers that it still needs.

        `finals` [K, draws] is the forecast of the models' values, and `order` their ranking.
        """
        states = {standing.state for standing in standings}
        worst_first: list[ConfirmationState] = ["refuted", "out_of_reach", "open", "confirmed"]
        state = next(state for state in worst_first if state in states)
        remaining = None
        if state in ("open", "confirmed"):
            remaining = sum(standing.remaining or 0 for standing in standings)
        if state in ("open", "out_of_reach") and chance < _OVERTAKEN and self._is_behind(order[0]):
            state = "overtaken"
        needed = [query for part in self.parts for query in part.settled_queries]
        usable = self._ledger.labels.keys() - self._ledger.changed_by_review
        found = Confirmation(
            candidate=self._ledger.settings.models[self.candidate],
            attempt=self._freeze.number,
            open_rivals=int(np.any([part.test.is_open for part in self.parts], axis=0).sum()),
            unanswered_share=round(len(set(needed) - usable) / max(len(needed), 1), 4),
            state=state,
            is_counted_out=any(standing.is_counted_out for standing in standings),
            difference=None if self._freeze.each_slice else self._difference(finals, order),
        )
        return found, remaining

    def _is_behind(self, leader: int) -> bool:
        """On the labels too, since a forecast from few labels underrates unusual models."""
        if not self.is_against_all:
            return False
        test = self.parts[0].test
        clear_lead = np.full((len(test.is_open), 1), -min(test.tolerance, _CLEAR_LAG))
        so_far = test.known_gains.at_worst.sum(axis=0)
        return bool((so_far < test.as_gains(clear_lead)[:, 0])[leader])

    def _difference(self, finals: np.ndarray, order: np.ndarray) -> Difference | None:
        """To the best of the rivals, whichever that is."""
        test = self.parts[0].test
        rivals = order[test.is_rival[order] & (order != self.candidate)]
        if not rivals.size:
            return None
        estimate, bounds = difference.tested(test, finals, rivals)
        rival = self._ledger.settings.models[rivals[0]]
        return Difference(rival=rival, estimate=estimate, low=bounds.least, high=bounds.most)
