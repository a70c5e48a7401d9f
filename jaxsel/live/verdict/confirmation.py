"""The confirmation of a live selection, whose draws are stored and whose answers may come late."""

from collections.abc import Iterator

import jax
import numpy as np

from jaxsel.certainty.bets import Draw
from jaxsel.certainty.evidence import BoundedEvidence
from jaxsel.certainty.outlook import Progress
from jaxsel.certainty.sequential import SequentialTest
from jaxsel.core.answer import Event
from jaxsel.core.claim import Claim
from jaxsel.core.status import Confirmation, ConfirmationState, Difference
from jaxsel.live.history.ledger import Ledger, ask_event
from jaxsel.live.verdict import difference

_AT_ONCE = 10  # draws
_OVERTAKEN = 0.05  # a candidate this unlikely to be within the tolerance is not worth more labels
_CLEAR_LAG = 10  # items by which it must also trail on the labels, if the tolerance is more


class LiveConfirmation:
    """The latest attempt, replayed in the order drawn with the labels as they are now."""

    def __init__(self, evidence: BoundedEvidence, ledger: Ledger, claim: Claim) -> None:
        assert ledger.freeze
        self._freeze, self._settings, self._ledger = ledger.freeze, ledger.settings, ledger
        self.candidate, self._evidence = self._freeze.candidate, evidence
        draws = [Draw(draw["item"], draw["scale"]) for draw in ledger.draws]
        self._drawn = [draw.item for draw in draws]
        self._needs = [evidence.queries_for(self.candidate, draw) for draw in draws]
        # Pending draws at the end are left out, since they cannot decide anything.
        answered = (n for n, needs in enumerate(self._needs, 1) if ledger.answers.keys() & needs)
        self._num_settled, before = (
            max(answered, default=0),
            ledger.queries.mask(self._freeze.touched),
        )
        self.test = SequentialTest(
            evidence,
            self.candidate,
            claim,
            self._freeze.number,
            before,
            draws[: self._num_settled],
        )

    @property
    def is_against_all(self) -> bool:
        return bool(np.delete(self.test.is_rival, self.candidate).all())

    def draws(self, count: int) -> Iterator[Event]:
        """Draws until `count` new queries are asked for. One that was asked before is free."""
        touched, fresh = self._ledger.touched, self._fresh_draws()
        owed = [query for needs in self._needs for query in needs if query not in touched]
        while count and not self.test.is_decided:
            if owed:
                yield ask_event(owed.pop())
                count -= 1
            elif draw := next(fresh, None):
                yield {"kind": "draw", "item": draw.item, "scale": draw.scale}
                needs = self._evidence.queries_for(self.candidate, draw)
                owed = [query for query in needs if query not in touched]
            else:
                return

    def _fresh_draws(self) -> Iterator[Draw]:
        drawable = self.test.drawable.copy()
        drawable[self._drawn] = False
        rng = np.random.default_rng([self._settings.seed, self._freeze.number, len(self._drawn)])
        while some := self.test.draw(drawable, jax.random.key(rng.integers(2**31)), _AT_ONCE):
            drawable[[draw.item for draw in some]] = False
            yield from some

    def outlook(
        self, finals: np.ndarray, order: np.ndarray, chance: float
    ) -> tuple[Confirmation, int | None]:
        """Its state, and a forecast of the labels that it still needs.

        `finals` [K, draws] is the forecast of the models' values, and `order` their ranking.
        `chance` is that of the claim under test, which is 0 or 1 only by counting.
        """
        test, leads = self.test, finals[self.candidate] - finals
        state: ConfirmationState
        # Counting has the last word, and it also sees the labels that a review has changed.
        is_counted_out = test.is_counted_out or (test.is_decided and chance == 0)
        if is_counted_out or (test.is_refuted and chance < 1):
            state, remaining = "refuted", None
        elif test.is_decided:
            state, remaining = "confirmed", 0
        else:
            ledger, mask = self._ledger, self._ledger.queries.mask
            progress = Progress(test, mask(ledger.answers), mask(ledger.pending), leads)
            remaining = ledger.kind.guarantees.answers_to_confirm(progress)
            state = "out_of_reach" if remaining is None else "open"
            # The forecast alone is not enough: with few labels it underrates unusual models.
            clear_lead = np.full((len(finals), 1), -min(test.tolerance, _CLEAR_LAG))
            so_far = test.known_gains.at_worst.sum(axis=0)
            is_behind = (so_far < test.as_gains(clear_lead)[:, 0])[order[0]]
            if is_behind and chance < _OVERTAKEN and self.is_against_all:
                state = "overtaken"
        needed = [query for needs in self._needs[: self._num_settled] for query in needs]
        usable = self._ledger.labels.keys() - self._ledger.changed_by_review
        unanswered = len(set(needed) - usable)
        found = Confirmation(
            candidate=self._settings.models[self.candidate],
            attempt=self._freeze.number,
            open_rivals=int(test.is_open.sum()),
            unanswered_share=round(unanswered / max(len(needed), 1), 4),
            state=state,
            is_counted_out=is_counted_out,
            difference=self._difference(finals, order),
        )
        return found, remaining

    def _difference(self, finals: np.ndarray, order: np.ndarray) -> Difference | None:
        """To the best of the rivals, whichever that is."""
        rivals = order[self.test.is_rival[order] & (order != self.candidate)]
        if not rivals.size:
            return None
        estimate, bounds = difference.tested(self.test, finals, rivals)
        rival = self._settings.models[rivals[0]]
        return Difference(rival=rival, estimate=estimate, low=bounds.least, high=bounds.most)
