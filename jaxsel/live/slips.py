"""Numbers that lie so far from every prediction that their unit is probably wrong."""

import functools

import numpy as np

from jaxsel.live.store import Store

_FAR = 10  # times the distance between an item's lowest and highest prediction, or the usual one
_LEAST_FACTOR = 2  # as between pounds and kilograms
_SHOWN = 3


class Slips:
    def __init__(self, store: Store) -> None:
        self._store, self._examples = store, list[str]()

    def is_likely(self, item: int, label: float) -> bool:
        """Whether the label is far off, both for how much the models differ and as a factor."""
        low, high = self._ends[:, item]
        nearest = min(max(label, low), high)
        is_far = abs(label - nearest) > _FAR * max(high - low, self._usual_width)
        is_far |= _FAR * abs(label) < self._ends[0].min()  # as when thousands are left out
        smaller, larger = sorted([abs(label), abs(nearest)])
        if is_slip := bool(is_far and larger > _LEAST_FACTOR * smaller > 0):
            item_id = self._store.item(item)[0]
            self._examples.append(f"{label:g} for {item_id!r} (predicted: {low:.4g} to {high:.4g})")
        return is_slip

    def notes(self) -> list[str]:
        if not self._examples:
            return []
        more = f", and {len(self._examples) - _SHOWN:,} more" if self._examples[_SHOWN:] else ""
        return [
            f"Not stored, as it lies far outside every prediction: "
            f"{', '.join(self._examples[:_SHOWN])}{more}. Is the unit right? Correct it, or tell "
            "it again with --outliers."
        ]

    @functools.cached_property
    def _ends(self) -> np.ndarray:
        """[2, N] Each item's lowest and highest prediction."""
        predictions = self._store.collection(classes=()).predictions
        return np.stack([predictions.min(axis=1), predictions.max(axis=1)])

    @functools.cached_property
    def _usual_width(self) -> float:
        low, high = self._ends
        return float(max(np.median(high - low), 0.02 * np.median(abs(high - np.median(high)))))
