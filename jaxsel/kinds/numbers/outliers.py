"""Numbers that lie so far from every prediction that their unit is probably wrong."""

import numpy as np

_FAR = 10  # times the distance between an item's lowest and highest prediction, or the usual one
_LEAST_FACTOR = 2  # as between pounds and kilograms


class Outliers:
    """Finds them by the predictions [N, K]."""

    def __init__(self, predictions: np.ndarray) -> None:
        self._ends = low, high = np.stack([predictions.min(axis=1), predictions.max(axis=1)])
        usual = max(np.median(high - low), 0.02 * np.median(abs(high - np.median(high))))
        self._usual_width = usual or np.mean(high - low)  # most predictions may be zero
        self._least = max(low.min(), -high.max())  # in size, if all have one sign

    def __call__(self, item: int, item_id: str, answer: str) -> str | None:
        """A remark if the label is far off, both for how much the models differ and as a factor."""
        label, (low, high) = float(answer), self._ends[:, item]
        nearest = min(max(label, low), high)
        is_far = abs(label - nearest) > _FAR * max(high - low, self._usual_width)
        is_far |= _FAR * abs(label) < self._least  # as when thousands are left out
        smaller, larger = sorted([abs(label), abs(nearest)])
        is_other_size = larger > _LEAST_FACTOR * smaller or label * nearest < 0
        if is_far and is_other_size and label != 0:  # which is zero in any unit
            return f"{label:g} for {item_id!r} (predicted: {low:.4g} to {high:.4g})"
        return None
