"""The models that the page shows, their values, and what the labels were spent on."""

from collections import Counter
from collections.abc import Iterable, Sequence

from jaxsel.core.settings import Settings
from jaxsel.core.status import Model, Status, Value
from jaxsel.kinds.scorecard import Scorecard
from jaxsel.live.answers.questions import Grade
from jaxsel.live.history.ledger import Ledger
from jaxsel.report.selection.terms import tested_models
from jaxsel.report.selection.wording import is_measured

_LEADERS = 8
_PURPOSES = ("choosing", "confirming", "measuring", "brought along")


def leaders(status: Status) -> list[Model]:
    """The first of the ranking, and the recommended and the tested models wherever they stand."""
    named = {status.best, *tested_models(status)}
    shown = _LEADERS if len(status.models) > _LEADERS + 2 else len(status.models)
    return [m for rank, m in enumerate(status.models) if rank < shown or m.name in named]


def compared_models(status: Status) -> list[str]:
    """The tested pair, or the recommended model beside the tested one or else the runner-up."""
    if len(tested := tested_models(status)) == 2:
        return tested
    ranked = [model.name for model in status.models]
    rivals = [name for name in tested + ranked if name not in (status.best, *status.tied)]
    return [status.best, *rivals[:1]]


def values(scorecard: Scorecard, settings: Settings, models: Sequence[Model]) -> dict[str, Value]:
    """By name. It is empty if the sample is too small, or most of it is still out."""
    found = {model.name: scorecard.value(settings.models.index(model.name)) for model in models}
    return {name: value for name, value in found.items() if value and is_measured(value)}


def tally(models: Sequence[str], grades: Iterable[Grade]) -> dict[str, Counter[str]]:
    """How many of each model's outputs were "graded", and how many "missed"."""
    counts = {model: Counter[str]() for model in models}
    for found in grades:
        counts[found.model]["missed" if found.grade is None else "graded"] += 1
    return counts


def labels_by_purpose(ledger: Ledger) -> dict[str, int]:
    """Each label counts once, for the purpose for which its item was asked for."""
    counts = Counter(ledger.purposes.get(item, "brought along") for item in ledger.labels)
    possible = (p for p in _PURPOSES if p != "measuring" or ledger.kind.scorecard.takes_sample)
    return {purpose: counts[purpose] for purpose in possible}
