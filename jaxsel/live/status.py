"""What a selection knows. It is stored after each change, so that reading it needs no JAX."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal, Self

METHOD = 1
"""Stored with each verdict. Raise it when the same history would give another one."""

Level = Literal["estimate", "confirmed", "certain"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Model:
    """One model's prospects, as estimated."""

    name: str
    probability_best: float
    probability_within: float  # the tolerance of the best
    expected_gap: float | None  # to the best, in points; None if it is too far behind to follow


@dataclasses.dataclass(frozen=True, kw_only=True)
class Progress:
    """The latest attempt at a confirmation."""

    candidate: str
    attempt: int
    open_rivals: int
    unanswered_share: float
    state: Literal["open", "confirmed", "overtaken", "out_of_reach"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Accuracy:
    """Of the recommended model on the pool, from the uniform sample, at the wanted confidence."""

    estimate: float
    low: float
    high: float
    labels: int
    unanswered: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class Verdict:
    best: str
    tied: list[str]  # other models that nothing tells apart from it so far
    labels: int
    confidence: float  # that `best` is within the tolerance, at this level
    level: Level
    can_stop: bool  # while a confirmation is under way, an estimate is not enough
    labels_remaining: int | None  # roughly; None if labelling on would not help
    models: list[Model]  # from the best down
    confirmation: Progress | None
    accuracy: Accuracy | None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Status(Verdict):
    """The verdict, which is about this pool of items, and the state of the labelling."""

    items: int
    tolerance: float  # in accuracy points
    tolerance_items: int
    wanted_confidence: float
    pending: int
    skipped: int
    disputed: list[str]

    @classmethod
    def of(cls, verdict: Mapping[str, Any], **others: Any) -> Self:
        """From a verdict as stored."""
        parts = {
            "models": [Model(**model) for model in verdict["models"]],
            "confirmation": verdict["confirmation"] and Progress(**verdict["confirmation"]),
            "accuracy": verdict["accuracy"] and Accuracy(**verdict["accuracy"]),
        }
        return cls(**{**verdict, **parts, **others})
