"""Counts the work of a round in which all pools step together, and predicts its time on an H100.

The counts come from the traced program. Elementwise operations are taken to fuse into their
neighbours, and each other operation to be one kernel, which reads and writes its arrays once.
"""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
from jax.extend.core import ClosedJaxpr, Jaxpr

import jaxsel
from jaxsel.data.catalogue import data_folder
from jaxsel.engine.loop.plan import Plan
from jaxsel.engine.loop.program import label_pools
from jaxsel.engine.pools import Realisations
from jaxsel.engine.protocol import Protocol
from jaxsel.engine.runtime import padding
from jaxsel.strategies import registry

_KERNELS = ("dot_general", "reduce_", "arg", "cum", "gather", "scatter", "sort", "top_k")
_FACTORISATIONS = ("cholesky", "triangular_solve", "eigh")
_INNER_TRIPS = 2  # supposed of a loop whose length depends on the data, such as Newton's
# An H100's data sheet gives 67 TFLOP/s in float32 and 3.35 TB/s. The rest are guesses.
_FLOPS, _BYTES_A_SECOND = 67e12 / 2, 3.35e12 / 2
_KERNEL_SECONDS, _FACTORISATION_SECONDS = 5e-6, 200e-6


class Operation(NamedTuple):
    flops: float
    seconds: float


def lockstep() -> Iterator[str]:
    """The operations of a round on an accelerator. The times are predictions, not measurements."""
    jobs: list[tuple[Any, str, int, dict[str, Any]]] = [
        ("pacs", "bayes_picker", 300, {}),
        ("imagenet_v2_27", "bayes_picker", 100, {}),
        (data_folder() / "graded" / "helm_gsm.npz", "bayes_race", 200, {"budget": 16_000}),
    ]
    for source, name, count, settings in jobs:
        collection, strategy = jaxsel.load(source), registry.build(name)
        pools = Realisations(collection, Protocol.of(collection, realisations=count, **settings))
        problems = [pools.problem(number, strategy) for number in range(8)]
        shapes = padding.common_shapes(problems, problems)
        shapes = jax.tree.map(lambda s, count=count: s.update(shape=(count, *s.shape)), shapes)
        plan = Plan.of(strategy, pools)
        run = functools.partial(label_pools, plan, {}, pools_at_once=count)
        operations = list(_operations(_round_of(jax.make_jaxpr(run)(shapes).jaxpr)))
        flops, seconds = map(sum, zip(*operations, strict=True))
        rounds = min(len(plan.round_ends) - 1, max(int(p.num_askable) for p in problems))
        yield (
            f"{count} pools of {collection.title}, {name}: {len(operations)} operations a round, "
            f"of {flops / len(operations) / 1e6:.0f} MFLOP on average; predicted "
            f"{1000 * seconds:.1f} ms a round, and {rounds * seconds:.1f} s for {rounds} rounds"
        )


def _round_of(jaxpr: Jaxpr) -> Jaxpr:
    """The body of the last outermost `while`, which is the loop over the rounds."""
    while not (loops := [step for step in jaxpr.eqns if step.primitive.name == "while"]):
        (jaxpr,) = _inner(next(step for step in jaxpr.eqns if step.primitive.name == "scan"))
    return loops[-1].params["body_jaxpr"].jaxpr


def _operations(jaxpr: Jaxpr) -> Iterator[Operation]:
    for step in jaxpr.eqns:
        name, inner = step.primitive.name, _inner(step)
        if step.params.get("branches_platforms"):
            inner = inner[-1:]  # that of any platform but the CPU
        trips = {"while": _INNER_TRIPS, "scan": step.params.get("length")}.get(name) or 1
        if not name.startswith(_KERNELS):
            yield from [each for part in inner for each in _operations(part)] * trips
        if name.startswith(_KERNELS + _FACTORISATIONS):
            yield _cost(step)


def _inner(step: Any) -> list[Jaxpr]:
    leaves = jax.tree.leaves(list(step.params.values()))
    return [
        x.jaxpr if isinstance(x, ClosedJaxpr) else x
        for x in leaves
        if isinstance(x, ClosedJaxpr | Jaxpr)
    ]


def _cost(step: Any) -> Operation:
    name, first, result = step.primitive.name, step.invars[0].aval, step.outvars[0].aval
    arrays = [result] if name == "gather" else [v.aval for v in (*step.invars, *step.outvars)]
    flops = max(array.size for array in arrays)
    if name == "dot_general":
        (summed, _), _ = step.params["dimension_numbers"]
        flops = 2 * result.size * math.prod(first.shape[axis] for axis in summed)
    least = _FACTORISATION_SECONDS if name in _FACTORISATIONS else _KERNEL_SECONDS
    moved = sum(array.size * array.dtype.itemsize for array in arrays)
    return Operation(flops, least + max(flops / _FLOPS, moved / _BYTES_A_SECOND))
