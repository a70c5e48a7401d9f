"""Two guarantees about a candidate model, which hold whatever strategy picked the items.

Both speak of this pool alone, and take the labels as right. They know nothing of predictions and
classes: they work on the candidate's gains over its rivals. Leads and the tolerance are in items:
on a pool of N items, one point of the metric, or one percent of a loss, is N/100.
"""

import math
from fractions import Fraction
from numbers import Real

from jaxsel.errors import InputError


def tolerance_in_items(
    points: float, confidence: float, num_items: int, resolution: int = 1
) -> float:
    """Checks what a user asks of a verdict, and gives its tolerance in items.

    It is a whole number if the metric counts whole items, which its `resolution` says.
    """
    if not (isinstance(confidence, Real) and 0 < confidence < 1):
        raise InputError(f"confidence must lie between 0 and 1, not {confidence!r}.")
    if not (isinstance(points, Real) and 0 <= points < 100):
        raise InputError(f"tolerance must be from 0 to under 100 points, not {points!r}.")
    if not resolution:  # rounding must not put a model that is just at the tolerance past it
        return points * num_items / 100 * (1 + 1e-10)
    # In floats, 0.7 points of 1,000 items could come to 6.999…
    return math.floor(Fraction(str(points)) * num_items / 100)
