"""The items of a pool, sorted into groups or slices by their text in one column."""

import unicodedata
from typing import NamedTuple, Self

import numpy as np


class Partition(NamedTuple):
    names: list[str]  # of the parts, each as it was first written
    part_of: np.ndarray  # [N] each item's part

    @classmethod
    def of(cls, texts: np.ndarray) -> Self:
        """Letter case, the Unicode form and the spaces around a name make no other part."""
        keys = [unicodedata.normalize("NFKC", text).strip().casefold() for text in texts]
        _, firsts, part_of = np.unique(keys, return_index=True, return_inverse=True)
        return cls([text.strip() for text in texts[firsts]], part_of)

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.part_of)

    @property
    def typical_size(self) -> float:
        """That of the part in which a random item lies."""
        return float(np.square(self.sizes).sum() / len(self.part_of))

    @property
    def rows(self) -> list[np.ndarray]:
        """The items of each part."""
        return np.split(np.argsort(self.part_of, kind="stable"), self.sizes.cumsum()[:-1])
