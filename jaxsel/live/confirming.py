"""The confirmation, with draws that are stored and answers that come late or never."""

from collections.abc import Iterator

import jax
import numpy as np

from jaxsel.certainty import confirmation
from jaxsel.data.pool import MISSING
from jaxsel.live.ledger import Ledger, ask_event, mask
from jaxsel.live.store import Event, Settings

_DRAWS_AT_ONCE = 10
_draw_batch = jax.jit(confirmation.draw_batch, static_argnames="size")


@jax.jit
def _replay(
    predictions: jax.Array,
    labels: jax.Array,
    drawable: jax.Array,
    candidate: int,
    draws: confirmation.Draw,
    tolerance: int,
    level: float,
) -> confirmation.Test:
    differs = confirmation.disagreements(predictions, candidate)
    gain = confirmation.gains(predictions, labels, candidate)
    test = confirmation.start(differs, gain, drawable, tolerance)
    return confirmation.replay(test, draws, differs, gain, tolerance, level)


class Confirmation:
    """The latest attempt, replayed in the order drawn with the labels as they are now."""

    def __init__(self, predictions: np.ndarray, settings: Settings, ledger: Ledger) -> None:
        assert ledger.attempt
        self._attempt, self._settings, self._ledger = ledger.attempt, settings, ledger
        self._labels = ledger.label_array(settings.num_items)
        self._level = confirmation.attempt_level(1 - settings.confidence, self._attempt.number)
        self._differs = predictions != predictions[:, self._attempt.candidate, None]
        drawable = ~mask(self._attempt.touched, settings.num_items)
        items = [draw["item"] for draw in self._attempt.draws]
        self._undrawn = drawable & ~mask(items, settings.num_items)

        # Pending draws at the end cannot reject a rival, and would only darken the outlook.
        count = max((n for n, item in enumerate(items, 1) if item in ledger.answers), default=0)
        self._items = items[:count]
        size = max(1024, 1 << count.bit_length())  # few shapes, few compilations
        scales = np.zeros((size, predictions.shape[1]), np.float32)
        for place, draw in enumerate(self._attempt.draws[:count]):
            scales[place] = draw["scale"]
        padded = np.array(self._items + [MISSING] * (size - count), np.int32)
        self.test: confirmation.Test = jax.device_get(
            _replay(
                *(predictions, self._labels, drawable, self._attempt.candidate),
                *(confirmation.Draw._make((padded, scales)), settings.tolerance_items, self._level),
            )
        )

    def draws(self, count: int) -> Iterator[Event]:
        """Draws until `count` new items are asked for. One that was touched before is not."""
        drawable, touched = self._undrawn, self._ledger.touched
        differs, is_open = jax.device_put((self._differs, ~self.test.rejected))
        seeds = [self._settings.seed, self._attempt.number, len(self._attempt.draws)]
        rng = np.random.default_rng(seeds)
        while True:
            key = jax.random.key(rng.integers(2**31))
            drawable, some = _draw_batch(differs, drawable, is_open, key, _DRAWS_AT_ONCE)
            for item, scale in zip(some.item.tolist(), some.scale.tolist(), strict=True):
                if item == MISSING or count == 0:
                    return
                yield {"kind": "draw", "item": item, "scale": scale}
                if item not in touched:
                    yield ask_event(item)
                    count -= 1

    @property
    def unanswered_share(self) -> float:
        """Of the draws so far, the share without a label. Each counts against the candidate."""
        return float(np.mean(self._labels[self._items] == MISSING)) if self._items else 0.0

    def labels_remaining(self, final_leads: np.ndarray) -> int | None:
        """Roughly, if the candidate ends with these leads [K]. None if it is out of reach."""
        test, tolerance = self.test, self._settings.tolerance_items
        is_open, undrawn = ~np.asarray(test.rejected), np.asarray(test.undrawn).clip(min=1)
        lost = mask([*self._attempt.touched, *self._items], len(self._labels))
        lost = self._differs[lost & (self._labels == MISSING)].sum(axis=0)
        mean_gain = ((final_leads - test.lead - lost) / (undrawn + lost)).clip(-1, 0.9)
        mean_gain = (1 + mean_gain) * (1 - self.unanswered_share) - 1
        ceiling = np.clip((-tolerance - 1 - test.lead) / undrawn, -0.999, 1)
        if (is_open & (mean_gain <= ceiling)).any():
            return None
        # The best bet gains the divergence of two coins. Without replacement it gains ever faster.
        win, null = (1 + mean_gain[is_open]) / 2, (1 + ceiling[is_open]) / 2
        growth = win * np.log(win / null) + (1 - win) * np.log((1 - win) / (1 - null))
        needed = -np.log(self._level * np.exp(test.log_wealth[is_open]).mean(axis=1))
        draws = 2 * needed / growth.clip(min=1e-9)  # stakes and scales are far from the best
        shares = (draws / (draws + undrawn[is_open])).astype(np.float32)
        return int((self._differs[self._undrawn][:, is_open] * shares).max(axis=1, initial=0).sum())
