"""What a verdict says of new items and of slices, in words."""

from jaxsel.core.status import Slice, Status
from jaxsel.errors import first_few
from jaxsel.kinds.registry import METRICS
from jaxsel.report.selection.terms import (
    answer,
    chance,
    count,
    gap_unit,
    pair_test,
    tested_models,
    words,
)

_NOTES = {"open": "under test", "confirmed": "passed", "refuted": "failed"}


def items(status: Status) -> str:
    """Those that the verdict is about."""
    if status.scope == "population":
        return "new items like these"
    these = "this item" if status.items == 1 else f"these {count(status.items, 'item')}"
    return these if status.scope == "pool" else f"{these} in the long run"


def caveat(status: Status) -> str:
    trust = f"takes your {answer(status)}s as right"
    if status.scope == "pool":
        return f"This verdict is about this pool of items, and {trust}."
    if status.scope == "expected":
        again = f"{words(status).answered} again and again"
        return f"This verdict is about this pool of items, if each were {again}. It {trust}."
    return (
        f"This verdict is about new items that are drawn as these were, without drift. It {trust}."
    )


def proviso(status: Status) -> str:
    """What a confirmation about new items must suppose of a loss that has no bound."""
    if status.scope == "pool" or METRICS[status.metric].widest_gain:
        return ""
    return " It supposes that no new item sets two models further apart than any of these does."


def new_items(status: Status) -> str | None:
    """Beside a verdict about the pool, which a reader would take for one about next month."""
    has_verdict = len(status.models) > 1 and (status.labels or status.can_stop)
    if status.scope == "population" or not has_verdict:
        return None
    test, wanted, remedy = status.confirmation, status.wanted_confidence, ""
    claim = "is within the tolerance"
    is_about_test = test and (pair_test(status) or not test.is_decided)
    if test and is_about_test and test.population_confidence is not None:
        subject, probability = test.candidate, test.population_confidence
        claim = f"keeps up with {status.against}" if status.against else claim
    else:
        subject, probability = status.best, status.population_confidence
        if status.scope == "expected" and chance(probability) == chance(status.confidence):
            return None  # which would say the same twice
        if status.can_stop and probability < wanted:
            remedy = f": {_remedy(status)}"
    only = "only " if 0.01 <= probability < wanted else ""
    return (
        f"On new items like these, the chance that {subject} {claim} is "
        f"{only}{chance(probability)}{remedy}."
    )


def too_small(status: Status) -> str:
    test = status.confirmation
    if test and not test.is_decided:
        has_gaps = status.skipped or status.disputed
        gaps = " Skipped and disputed items count against it." if has_gaps else ""
        return f"Stop for now: this pool is too small to decide about {test.candidate}.{gaps}"
    remedy = "more repeats, more items or a wider tolerance would help"
    remedy = remedy if status.scope == "expected" else _remedy(status)
    return (
        f"Stop for now: this pool is too small. Even with every {answer(status)}, the chance would "
        f"very probably stay below {100 * status.wanted_confidence:g}%, and {remedy}."
    )


def _remedy(status: Status) -> str:
    if status.more_items is None:
        return "the leading models are too close to part without a wider tolerance"
    if not status.more_items:
        return f"more {answer(status)}s may settle that"
    return f"about {count(status.more_items, 'more item')} in the pool would settle that"


def sliced_model(status: Status) -> str:
    return [*tested_models(status), status.best][0]


def slice_warning(status: Status) -> str | None:
    if not (status.slices and status.labels):
        return None
    if not (flagged := [each.name for each in status.slices if each.flagged]):
        return f"No slice shows yet that {sliced_model(status)} trails on new items."
    where = "the slice" if len(flagged) == 1 else "the slices"
    return (
        f"Warning: {sliced_model(status)} trails by more than the tolerance on {where} "
        f"{first_few(flagged)}."
    )


def slice_table(status: Status) -> tuple[list[str], list[list[str]]]:
    """The headings, and a row for each slice."""
    headings = ["Slice", "Items", "Closest rival", f"Gap ({gap_unit(status)})", "Finding"]
    return headings, [
        [
            each.name,
            f"{each.items:,}",
            each.rival,
            f"{each.gap_low:+.1f} to {each.gap_high:+.1f}",
            _note(each),
        ]
        for each in status.slices
    ]


def slice_legend(status: Status) -> str:
    return (
        f"The gap is how far {sliced_model(status)} trails on new items of that slice, as a "
        f"forecast's {100 * status.wanted_confidence:g}% interval. Below zero, it leads. Slices "
        f"with few {answer(status)}s borrow from the others."
    )


def _note(each: Slice) -> str:
    is_suspect = each.flagged and each.state != "refuted"
    return "trails" if is_suspect else _NOTES.get(each.state or "", "")
