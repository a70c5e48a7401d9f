"""An interval for a share that spares `status` the import of SciPy."""

import math
from statistics import NormalDist


def wilson(hits: int, total: int, confidence: float) -> tuple[float, float]:
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    centre, margin = hits + z**2 / 2, z * math.sqrt(hits * (total - hits) / total + z**2 / 4)
    low, high = ((centre + sign * margin) / (total + z**2) for sign in (-1, 1))
    return round(low, 4) + 0.0, round(high, 4)
