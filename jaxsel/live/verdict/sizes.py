"""Rounding a pool's arrays up to a few sizes, so that a similar pool needs no new executable."""

import numpy as np

_COARSE_UP_TO = 2**17  # beyond that, the padding would cost more than compiling does


def rounded_up(size: int) -> int:
    """The next of two sizes in each doubling, such as 16,384 and 24,576. Large ones have 32."""
    bits_kept = 2 if size <= _COARSE_UP_TO else 6
    step = 1 << max(size.bit_length() - bits_kept, 0)
    return -(-size // step) * step


def padded(array: np.ndarray, longer_than: float) -> np.ndarray:
    """Rounds up each axis that is longer than this, with zeros."""
    extra = [(0, rounded_up(size) - size if size > longer_than else 0) for size in np.shape(array)]
    return np.pad(array, extra) if np.any(extra) else array
