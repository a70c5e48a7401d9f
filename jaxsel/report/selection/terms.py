"""How the numbers and the things in a status are written."""

import decimal
import math

from jaxsel.core.status import Confirmation, Model, Status
from jaxsel.kinds.kind import Words
from jaxsel.kinds.registry import KINDS, METRICS
from jaxsel.kinds.shared.typed_numbers import quantity


def count(number: float, noun: str) -> str:
    return f"{number:,.15g} {noun}" if number == 1 else f"{number:,.15g} {noun}s"


def words(status: Status) -> Words:
    return KINDS[status.metric].words


def takes_sample(status: Status) -> bool:
    return KINDS[status.metric].scorecard.takes_sample


def answer(status: Status) -> str:
    """What the selection asks for."""
    return words(status).answer


def is_complete(status: Status) -> bool:
    return status.labels == (status.outputs or status.items)


def chance(probability: float) -> str:
    """An estimate is never shown as sure, nor rounded up to the wanted confidence."""
    if not 0.01 <= probability <= 0.99:
        return "over 99%" if probability > 0.5 else "under 1%"
    return f"{math.floor(100 * probability + 1e-6)}%"


def model_chance(probability: float) -> str:
    """One of a `Model`'s chances, which are 0 or 1 only where counting proves it."""
    if probability in (0, 1):
        return "certain" if probability else "ruled out"
    return chance(probability)


def gap(model: Model) -> str:
    return f"{model.expected_gap:.2f}"


def gap_unit(status: Status) -> str:
    sign = METRICS[status.metric].gap_sign()
    return {"": "points", "%": "percent"}.get(sign, sign)


def tolerance(status: Status) -> str:
    sign = METRICS[status.metric].gap_sign()
    return f"{status.tolerance:g}{sign}" if sign else count(status.tolerance, "point")


def price(model: Model) -> str:
    return amount(model.price or 0, digits=15)


def amount(money: float, digits: int = 6) -> str:
    """As people type it, and never with an exponent."""
    return f"{decimal.Decimal(f'{money:.{digits}g}'):,f}"


def further_columns(status: Status, model: Model) -> dict[str, str]:
    """By heading, what only some selections know of a model."""
    columns = {}
    if model.mean_grade is not None:
        columns[f"Expected {METRICS[status.metric].in_words()}"] = figure(status, model.mean_grade)
    return columns | ({} if model.price is None else {"Price": price(model)})


def tested_models(status: Status) -> list[str]:
    """The candidate of the present test, and its only rival if it has one."""
    names = (status.candidate, status.against) if status.confirmation else ()
    return [name for name in names if name is not None]


def pair_test(status: Status) -> Confirmation | None:
    """The present test, if it is against one rival or of each slice. The verdict begins with it."""
    return status.confirmation if status.against is not None or status.each_slice else None


def figure(status: Status, number: float) -> str:
    """A value of the metric. A point is one of these percents."""
    return quantity(number) if METRICS[status.metric].gap_sign() else f"{number:.1%}"
