"""The confirmation of a live selection, whose draws are stored and whose answers may come late."""

import math
from collections.abc import Iterator, Sequence

import jax
import numpy as np

from jaxsel.certainty import confirmation, outlook
from jaxsel.certainty.confirmation import Attempt, Draw
from jaxsel.certainty.evidence import BoundedEvidence, Gains
from jaxsel.certainty.sequential import Trial
from jaxsel.core.settings import Settings
from jaxsel.core.status import Confirmation, ConfirmationState, Difference, Model
from jaxsel.live.history.ledger import Ledger, ask_event, mask
from jaxsel.live.history.store import Event

_AT_ONCE = 10  # draws
HOPELESS = 0.01  # if skips leave a good model a smaller chance to pass, it is out of reach
OPTIMISM = 0.65  # the quantile of the leads to expect, since the forecast shrinks true leads
_OVERTAKEN = 0.05  # a candidate this unlikely to be within the tolerance is not worth more labels
_CLEAR_LAG = 10  # items by which it must also trail on the labels, if the tolerance is more


class LiveConfirmation:
    """The latest attempt, replayed in the order drawn with the labels as they are now."""

    def __init__(self, evidence: BoundedEvidence, settings: Settings, ledger: Ledger) -> None:
        assert ledger.freeze
        self._freeze, self._settings, self._ledger = ledger.freeze, settings, ledger
        self.candidate, self._evidence = self._freeze.candidate, evidence

        # Pending draws at the end are left out, since they cannot decide anything.
        draws = [Draw(draw["item"], draw["scale"]) for draw in ledger.draws]
        self._drawn, self._needs = [draw.item for draw in draws], list(map(self._queries, draws))
        answered = (n for n, needs in enumerate(self._needs, 1) if ledger.answers.keys() & needs)
        self._settled = self._drawn[: max(answered, default=0)]
        level = confirmation.attempt_level(1 - settings.confidence, self._freeze.number)
        self._trial = self._replayed(level, draws[: len(self._settled)])

    def _replayed(self, level: float, draws: list[Draw]) -> Trial:
        drawable = ~mask(self._freeze.touched, self._settings.num_items)
        tolerance = self._settings.tolerance_items
        return Trial(self._evidence, self.candidate, tolerance, level, drawable, draws)

    def _queries(self, draw: Draw) -> list[int]:
        """What must be answered to settle a draw."""
        return [draw.item]

    def draws(self, count: int) -> Iterator[Event]:
        """Draws until `count` new queries are asked for. One that was asked before is free."""
        touched, fresh = self._ledger.touched, self._fresh_draws()
        owed = [query for needs in self._needs for query in needs if query not in touched]
        while count and not self._trial.is_decided:
            if owed:
                yield ask_event(owed.pop())
                count -= 1
            elif draw := next(fresh, None):
                yield {"kind": "draw", "item": draw.item, "scale": draw.scale}
                owed = [query for query in self._queries(draw) if query not in touched]
            else:
                return

    def _fresh_draws(self) -> Iterator[Draw]:
        drawable = self._trial.drawable & ~mask(self._drawn, self._trial.drawable.size)
        rng = np.random.default_rng([self._settings.seed, self._freeze.number, len(self._drawn)])
        while some := self._trial.draw(drawable, jax.random.key(rng.integers(2**31)), _AT_ONCE):
            drawable = drawable & ~mask([draw.item for draw in some], drawable.size)
            yield from some

    def outlook(
        self, finals: np.ndarray, order: np.ndarray, models: Sequence[Model]
    ) -> tuple[Confirmation, int | None]:
        """Its state, and a forecast of the labels that it still needs.

        `finals` [K, draws] is the forecast of the models' values, and `order` their ranking.
        """
        trial, leads = self._trial, finals[self.candidate] - finals
        state: ConfirmationState
        # Counting has the last word, and it also sees the labels that a review has changed.
        chance = models[self.candidate].probability_within
        is_counted_out = trial.is_counted_out or (trial.is_decided and chance == 0)
        if is_counted_out or (trial.is_refuted and chance < 1):
            state, remaining = "refuted", None
        elif trial.is_decided:
            state, remaining = "confirmed", 0
        else:
            remaining = self._labels_remaining(self._as_gains(leads), leads)
            state = "out_of_reach" if remaining is None else "open"
            # The forecast alone is not enough: with few labels it underrates unusual models.
            clear_lead = np.full((len(models), 1), -min(trial.tolerance, _CLEAR_LAG))
            so_far = self._seen_gains.at_worst.sum(axis=0)
            is_behind = (so_far < self._as_gains(clear_lead)[:, 0])[order[0]]
            if is_behind and models[self.candidate].probability_within < _OVERTAKEN:
                state = "overtaken"
        needed = [query for needs in self._needs[: len(self._settled)] for query in needs]
        usable = self._ledger.labels.keys() - self._ledger.changed_by_review
        unanswered = len(set(needed) - usable)
        found = Confirmation(
            candidate=models[self.candidate].name,
            attempt=self._freeze.number,
            open_rivals=int(trial.is_open.sum()),
            unanswered_share=round(unanswered / max(len(needed), 1), 4),
            state=state,
            is_counted_out=is_counted_out,
            difference=self._difference(leads, order),
        )
        return found, remaining

    def _difference(self, leads: np.ndarray, order: np.ndarray) -> Difference | None:
        """To the best of the other models, whichever that is."""
        rivals, evidence = order[order != self.candidate], self._evidence
        if not rivals.size:
            return None
        ranges = evidence.difference(self.candidate, self._trial.sums)[rivals]
        expected = leads.mean(axis=1, keepdims=True)
        estimate = (self._as_gains(expected) if evidence.metric.is_loss else expected)[rivals[0], 0]
        unit = (1 if evidence.metric.is_loss else 100) / evidence.num_items
        low, high = float(ranges.least.min() * unit), float(ranges.most.min() * unit)
        return Difference(
            rival=self._settings.models[rivals[0]],
            estimate=min(max(float(estimate * unit), low), high),
            low=low,
            high=high,
        )

    @property
    def _plain_gains(self) -> Gains:
        span, at_worst = self._trial.gains
        return Gains(span[:, : self._evidence.num_models], at_worst[:, : self._evidence.num_models])

    @property
    def _seen_gains(self) -> Gains:
        """Those that are known."""
        span, gain = self._plain_gains
        return Gains(span[self._evidence.is_labelled], gain[self._evidence.is_labelled])

    def _as_gains(self, leads: np.ndarray) -> np.ndarray:
        """[K, any] Roughly the sums of gains that these leads come from."""
        at_zero, at_one = (
            self._evidence.rough_lead(self.candidate, self._trial.gains, np.full(len(leads), total))
            for total in (0.0, 1.0)
        )
        return (leads - at_zero[:, None]) / (at_one - at_zero).clip(min=1e-30)[:, None]

    def _good_draws(self, leads: np.ndarray) -> np.ndarray:
        """[draws] Those in which the candidate is within the tolerance, or else comes closest."""
        is_good = (leads + self._trial.tolerance > -0.5).all(axis=0)
        return is_good if is_good.any() else leads.min(axis=0) == leads.min(axis=0).max()

    def _labels_remaining(self, totals: np.ndarray, leads: np.ndarray) -> int | None:
        """A forecast, from draws [K, any] of the final gains and leads. None if it is hopeless.

        It supposes that the candidate is within the tolerance, that the pending items will be
        answered, and that the skipped ones will not.
        """
        ledger, trial, num_items = self._ledger, self._trial, self._settings.num_items
        span, gain = self._plain_gains
        is_labelled, is_pending = self._evidence.is_labelled, mask(ledger.pending, num_items)
        is_past = ~trial.drawable | mask(self._settled, num_items)
        attempt = Attempt(
            gains=Gains(span, gain * ~is_pending[:, None]),
            tolerance=-self._as_gains(np.full((len(leads), 1), -trial.tolerance))[:, 0],
            resolution=self._evidence.metric.resolution,
            level=trial.level,
        )
        bets, known = trial.replay(attempt), is_past & is_labelled
        unknown_span = span[~known].sum(axis=0, dtype=float).clip(min=1e-30)
        mean_gains = (totals - gain[known].sum(axis=0)[:, None]) / unknown_span[:, None]

        def margins(skipped_share: float) -> np.ndarray:
            with_skips = (1 + mean_gains.clip(-1, 1)) * (1 - skipped_share) - 1
            return outlook.margins(attempt, bets, with_skips)

        is_open = trial.is_open & ~bets.rejected
        is_good = self._good_draws(leads)
        skips = sum(item in ledger.answers and not is_labelled[item] for item in self._settled)
        draws = max(len(self._settled), 1)
        fewest_skips = max(skips - 2 * math.sqrt(skips), 0)  # early skips may be bad luck
        can_pass = (margins(fewest_skips / draws) > 0) & (bets.undrawn > 0)[:, None]
        has_gaps = (is_past & ~is_labelled & ~is_pending).any()
        if has_gaps and can_pass[is_open].all(axis=0)[is_good].mean() < HOPELESS:
            return None

        margin = np.quantile(margins(skips / draws)[:, is_good], OPTIMISM, axis=1)
        shares = outlook.shares_to_draw(attempt, bets, margin, self._seen_gains)
        is_unpaid = ~is_past & ~is_labelled
        chances = outlook.chances_of_draw(span[is_unpaid][:, is_open], shares[is_open])
        expected = chances.sum()
        if trial.open_sums[len(leads) :].any():  # about as many draws go to the context
            expected = min(max(2 * expected, draws / 4), is_unpaid.sum())
        return max(math.ceil(expected), 1)
