"""Numbers as the compiled code gets them: near zero, and of about size one.

That code computes in float32, in which a timestamp is exact only to two minutes.
"""

import dataclasses
from typing import NamedTuple, Self

import numpy as np

from jaxsel.data.pool import Pool


class Units(NamedTuple):
    origins: np.ndarray  # [N] each item's median prediction
    size: float  # a power of two, so that dividing by it rounds nothing

    @classmethod
    def of(cls, predictions: np.ndarray) -> Self:
        origins = np.median(predictions, axis=1)
        distances = abs(predictions - origins[:, None]).mean(axis=1)
        _, exponent = np.frexp(np.median(distances) or distances.max())
        return cls(origins, 2.0**exponent)

    def pool(self, pool: Pool) -> Pool:
        predictions = (pool.predictions - self.origins[:, None]) / self.size
        return dataclasses.replace(pool, predictions=predictions)

    def labels(self, labels: np.ndarray) -> np.ndarray:
        return (labels - self.origins) / self.size
