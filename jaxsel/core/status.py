"""What a selection knows. It is stored after each change, so that reading it needs no JAX."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal, Self

from jaxsel.core.claim import Scope
from jaxsel.core.notebook import as_html

METHOD = 11
"""Stored with the latest verdict and picks. Raise it when the same history would give others."""

Level = Literal["estimate", "confirmed", "certain"]
ConfirmationState = Literal["open", "confirmed", "refuted", "overtaken", "out_of_reach"]
Gate = Literal["passed", "failed", "undecided"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Model:
    """One model's prospects. A chance is exactly 0 or 1 only where counting proves it.

    Attributes:
        name: The model's name.
        probability_best: The chance that no other model beats it, within the scope.
        probability_within: The chance that none beats it by more than the tolerance.
        expected_gap: How far it is expected to finish behind the best model: in points, or in
            percent of a loss.
        gap_low: The lower end of the forecast's interval for that gap, at the wanted confidence.
        gap_high: Its upper end.
        price: Its price, if the selection has prices.
        mean_grade: For graded outputs, the forecast of its mean grade.
        strength: Under preferences, its Bradley–Terry strength, in logits around zero.
        strength_low: The lower end of an interval for that, at the wanted confidence.
        strength_high: Its upper end.
    """

    name: str
    probability_best: float
    probability_within: float
    expected_gap: float
    gap_low: float | None = None
    gap_high: float | None = None
    price: float | None = None
    mean_grade: float | None = None
    strength: float | None = None
    strength_low: float | None = None
    strength_high: float | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Difference:
    """How much better a candidate is than its best rival: in points, or in a loss's own unit.

    Attributes:
        rival: The model that it is tested against, or else the likely best of the others.
        estimate: The forecast of the difference. Below zero, the candidate is worse.
        low: A lower bound from the confirmation's draws, which holds at the wanted confidence.
        high: An upper bound, which does too.
    """

    rival: str
    estimate: float
    low: float
    high: float


@dataclasses.dataclass(frozen=True, kw_only=True)
class Confirmation:
    """The latest attempt at confirming a model.

    Attributes:
        candidate: The model under test.
        attempt: The number of the attempt, from 1.
        open_rivals: How many models have yet to be ruled out.
        unanswered_share: The share of the drawn items that have no label.
        state: "confirmed" or "refuted" once it is decided. Until then it is "open", or
            "overtaken" if another model is very likely better, or "out_of_reach" if skipped or
            disputed items, or too small a pool, leave the test almost no chance.
        is_counted_out: Whether counting alone refutes the candidate, so that no error is possible.
        difference: Its difference to its best rival, unless it is the only model or the test is
            of each slice.
        population_confidence: The estimated chance that what is tested holds on new items.
    """

    candidate: str
    attempt: int
    open_rivals: int
    unanswered_share: float
    state: ConfirmationState
    is_counted_out: bool = False
    difference: Difference | None = None
    population_confidence: float | None = None

    @property
    def is_decided(self) -> bool:
        return self.state in ("confirmed", "refuted")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Comparison:
    """How much better one model is than another: in points, or in a loss's own unit.

    Attributes:
        model: The one that is compared, such as a new model.
        other: The one that it is compared with, such as the model in production.
        difference: A forecast. Below zero, `model` is worse. Under rmse, it needs every label.
        low: The lower end of an interval that holds however the labelled items were picked. A
            metric without a confirmation has none until every item has a label.
        high: Its upper end.
        confidence: That of the interval.
        scope: Whether the difference is that on the pool, or on new items.
        fixed: The ids of the labelled items on which `model` did better, from the clearest.
        broken: Those on which it did worse.
    """

    model: str
    other: str
    difference: float | None
    low: float | None
    high: float | None
    confidence: float
    scope: Scope
    fixed: list[str]
    broken: list[str]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Accuracy:
    """The recommended model's accuracy on the pool, as a share, from the uniform sample.

    Attributes:
        estimate: Its accuracy on the sample.
        low: The lower end of the interval, at the wanted confidence.
        high: Its upper end.
        labels: The sampled items that have a label.
        unanswered: The sampled items that have none.
    """

    estimate: float
    low: float
    high: float
    labels: int
    unanswered: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class Value:
    """A model's value within the scope: a share from 0 to 1, or a loss in its own unit.

    Attributes:
        estimate: From a sample, or from the pool once every item has a label. For
            graded outputs it is a forecast, on their own scale.
        low: The lower end of the interval, at the wanted confidence. None if the value is exact.
        high: Its upper end.
        labels: The labels that it rests on.
        unanswered: The sampled items that have none.
        is_approximate: Whether the interval may cover less often than the wanted confidence.
        is_weighted: Whether the sample was drawn with unequal chances, by `ask(measure=True)`.
    """

    estimate: float
    low: float | None = None
    high: float | None = None
    labels: int
    unanswered: int = 0
    is_approximate: bool = False
    is_weighted: bool = False


@dataclasses.dataclass(frozen=True, kw_only=True)
class Slice:
    """How far a model trails its best rival on new items of one slice. Below zero, it leads.

    The model is the candidate of a confirmation, or else the recommended one.

    Attributes:
        name: The slice's value in the column `slice_by`.
        items: How many of the pool's items it has.
        rival: The model that is likeliest to beat it there.
        gap_low: The lower end of an interval for the gap: in points, or in percent of a loss.
        gap_high: Its upper end.
        flagged: Whether the gap very probably exceeds the tolerance. Once a test has refuted the
            model there, "more probably than not" is enough.
        state: Under a test of each slice, "open", "confirmed" or "refuted".
    """

    name: str
    items: int
    rival: str
    gap_low: float
    gap_high: float
    flagged: bool
    state: ConfirmationState | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Judging:
    """How a judge's scores compare with the grades. A point is a hundredth of the scale.

    Attributes:
        favourite: The model with the highest mean score from the judge.
        compared: How many outputs have both a score and a grade.
        correlation: Of the two, on those outputs. None if they are too few, or all alike.
        leniency: By how many points the scores exceed the grades, on average.
        flattered: The models with which it is clearly more lenient than with the others, and by
            how many points.
    """

    favourite: str
    compared: int
    correlation: float | None
    leniency: float | None
    flattered: dict[str, float]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Person:
    """Someone who answered under a name.

    Attributes:
        name: As it was first written.
        answers: Their labels that count.
        skips: The items that they skipped.
        set_aside: How many of their labels and skips are set aside, and do not count.
        compared: How many of their labels are of items that others gave a label too.
        agreement: The share of those on which they gave the others' label.
        error_low: The lower end of an interval for the share of their labels that conflict with
            the one that stands, on those items. None without such items.
        error_high: Its upper end.
        flagged: Whether they clearly lose more disputes than the others do on the same items.
    """

    name: str
    answers: int
    compared: int
    agreement: float | None
    skips: int = 0
    set_aside: int = 0
    error_low: float | None = None
    error_high: float | None = None
    flagged: bool = False


@dataclasses.dataclass(frozen=True, kw_only=True)
class Verdict:
    """The part of a `Status` that is stored."""

    best: str
    tied: list[str]
    labels: int
    confidence: float
    level: Level
    can_stop: bool
    labels_remaining: int | None
    models: list[Model]
    confirmation: Confirmation | None
    accuracy: Accuracy | None
    value: Value | None = None
    can_confirm: bool = True
    positives: int | None = None
    cheaper: list[str] = dataclasses.field(default_factory=list)
    labels_to_overturn: int | None = None
    gate: Gate = "undecided"
    candidate_chance: float | None = None
    population_confidence: float
    more_items: int | None = None
    is_pool_too_small: bool = False
    slices: list[Slice] = dataclasses.field(default_factory=list)
    judge: Judging | None = None
    position_bias: Value | None = None
    circle: list[str] = dataclasses.field(default_factory=list)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Status(Verdict):
    """Which model to take, how sure that is, and the state of the labelling.

    Attributes:
        best: The recommended model.
        tied: Other models that will finish exactly level with it, whatever the missing labels are.
        labels: How many items have a label, or how many outputs have a grade.
        confidence: How sure it is, at this level, that `best` is within the tolerance.
        level: "estimate", "confirmed" or "certain".
        can_stop: Whether that is sure enough. During a confirmation, an estimate never is.
        labels_remaining: A forecast of the labels until then, or None if more would not help.
        models: Every model's prospects, from the most promising down.
        confirmation: The latest attempt at a confirmation, if there was one.
        accuracy: The accuracy of `best`, if a uniform sample has been labelled.
        value: Its value under the metric, given a large enough uniform sample, or every label.
        can_confirm: Whether the metric has a valid test, so that `confirm` works.
        positives: How many labels are of the positive class, if the metric has one.
        cheaper: The models that cost less than `best`, and may yet prove within the tolerance.
        labels_to_overturn: Once it can stop, how many labels would have to change for `best` to be
            more likely outside the tolerance than within. None if no such change was found, or
            if it was not counted.
        gate: Whether the `candidate` is shown to be within the tolerance, or outside it, by its
            test or by counting. Without a candidate, it is passed once `best` is certain.
        candidate: The model that was last given to `confirm`. It stays when `add` or `drop`
            withdraws the confirmation.
        against: The only rival of `candidate`, if one was named. The gate is then about that pair.
        candidate_chance: The estimated chance that no rival beats `candidate` by more than the
            tolerance. None if it was dropped, or its only rival was.
        each_slice: Whether the test of `candidate` is of each slice.
        scope: What `confidence`, `models`, `value` and the gate are about: the "pool", or the
            "population" of further items that are drawn like these. With repeats, "expected"
            takes the place of "pool": the expected grades on the pool's items.
        population_confidence: The estimated chance that `best` is within the tolerance on such
            further items, under either scope.
        more_items: About how many more items the pool needs for that chance to reach the wanted
            confidence. 0 if labels alone may do, and None if no likely number would.
        is_pool_too_small: Beyond the scope "pool", whether labelling the rest of the pool
            would very probably decide nothing. `ask` then picks no more.
        slices: With `slice_by`, each slice, from the most worrying down.
        judge: How a judge's scores compare with the grades, if there are any.
        position_bias: Under preferences, the left side's share of the votes that were no ties.
        circle: If probably no model is unbeaten head to head, some of which each loses to the
            next, and the last to the first.
        spent: The money that all of a race's calls have cost, if that is known.
        drafted: On how many items someone began their reference from a model's output.
        repeats: How often each model can be graded on each item.
        people: Those who answered under a name, from the busiest down.
        metric: The name of the metric.
        items: The size of the pool.
        outputs: How many distinct outputs it has, if they are graded.
        tolerance: The points, or percent of a loss, by which the chosen model may trail the best.
        tolerance_items: The same, in items.
        wanted_confidence: The confidence that the selection was started with.
        pending: How many items were asked for and have no answer yet, or are out for review.
        awaited: How many of those are out for the uniform sample or for review.
        skipped: How many items were skipped.
        disputed: The ids of the items whose answers conflict.
    """

    items: int
    tolerance: float
    tolerance_items: float
    wanted_confidence: float
    pending: int
    skipped: int
    disputed: list[str]
    metric: str = "accuracy"
    outputs: int | None = None
    people: list[Person] = dataclasses.field(default_factory=list)
    awaited: int = 0
    candidate: str | None = None
    against: str | None = None
    each_slice: bool = False
    scope: Scope = "pool"
    spent: float | None = None
    drafted: int = 0
    repeats: int = 1

    def _repr_html_(self) -> str:
        return as_html(self)

    @classmethod
    def of(cls, verdict: Mapping[str, Any], **others: Any) -> Self:
        """Builds it from a verdict in the form in which it is stored."""
        if test := verdict["confirmation"]:
            difference = test.get("difference") and Difference(**test["difference"])
            test = Confirmation(**test | {"difference": difference})
        parts = {
            "models": [Model(**model) for model in verdict["models"]],
            "slices": [Slice(**part) for part in verdict["slices"]],
            "confirmation": test,
            "judge": verdict["judge"] and Judging(**verdict["judge"]),
            "position_bias": verdict["position_bias"] and Value(**verdict["position_bias"]),
            "accuracy": verdict["accuracy"] and Accuracy(**verdict["accuracy"]),
            "value": verdict.get("value") and Value(**verdict["value"]),
        }
        return cls(**{**verdict, **parts, **others})
