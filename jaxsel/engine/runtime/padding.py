"""Giving pools of different shapes one shape, so that one executable serves them all."""

import itertools
from collections.abc import Iterable, Sequence

import jax
import numpy as np

from jaxsel.engine.pools import Problem


def common_shapes(problems: Iterable[Problem], typical: Iterable[Problem]) -> Problem:
    """The shape and type of each array, large enough for every one of the problems.

    Each axis also has room beyond the longest among the `typical` problems, by half of their range.
    Those do not depend on the seed, so another seed nearly always gets the same shapes, and can
    reuse the executable.
    """
    sizes = []
    for problem in problems:
        leaves, structure = jax.tree.flatten(problem)
        sizes.append(_sizes(problem))
    usual = np.array([_sizes(problem) for problem in typical])
    roomy = usual.max(axis=0) + np.ptp(usual, axis=0) // 2
    axes = iter(np.max([roomy, *sizes], axis=0).tolist())
    padded = (
        jax.ShapeDtypeStruct(
            tuple(itertools.islice(axes, np.ndim(leaf))),
            jax.dtypes.canonicalize_dtype(np.result_type(leaf)),
        )
        for leaf in leaves
    )
    return jax.tree.unflatten(structure, padded)


def _sizes(problem: Problem) -> list[int]:
    return [size for leaf in jax.tree.leaves(problem) for size in np.shape(leaf)]


def stack(problems: Sequence[Problem], shapes: Problem, count: int) -> Problem:
    """[count, …] Pads with zeros. The problems past the given ones have no items to label."""

    def stack_leaves(shape: jax.ShapeDtypeStruct, *leaves: np.ndarray) -> np.ndarray:
        stacked = np.zeros((count, *shape.shape), shape.dtype)
        for row, leaf in enumerate(leaves):
            stacked[(slice(row, row + 1), *map(slice, np.shape(leaf)))] = leaf
        return stacked

    return jax.tree.map(stack_leaves, shapes, *problems)


def num_bytes(tree: object) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))
