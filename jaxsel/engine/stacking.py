"""Giving pools of different shapes one shape, so that one executable serves them all."""

from collections.abc import Iterable, Sequence

import jax
import numpy as np

from jaxsel.engine.pools import Problem


def common_shapes(problems: Iterable[Problem]) -> Problem:
    """The shape and type of each array, large enough for every one of the problems."""
    shapes = []
    for problem in problems:
        leaves, structure = jax.tree.flatten(problem)
        shapes.append([np.shape(leaf) for leaf in leaves])
    padded = (
        jax.ShapeDtypeStruct(
            tuple(np.max(of_leaf, axis=0).astype(int).tolist()),
            jax.dtypes.canonicalize_dtype(np.result_type(leaf)),
        )
        for leaf, of_leaf in zip(leaves, zip(*shapes, strict=True), strict=True)
    )
    return jax.tree.unflatten(structure, padded)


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
