"""How many answers would have to change for a verdict to fall."""

import bisect
from collections.abc import Callable

import numpy as np

from jaxsel.kinds.scorecard import Stakes


def changes_to_overturn(
    labels: np.ndarray, stakes: Stakes, is_overturned: Callable[[np.ndarray], bool]
) -> int | None:
    """How many labels must change, the weightiest first. None if even all of them would not do."""
    order = np.argsort(-stakes.swing, kind="stable")[: (stakes.swing > 0).sum()]

    def suffices(count: int) -> bool:
        changed = labels.copy()
        changed[stakes.queries[order[:count]]] = stakes.worst[order[:count]]
        return is_overturned(changed)

    count = bisect.bisect_left(range(len(order) + 1), True, lo=1, key=suffices)
    return count if count <= len(order) else None
