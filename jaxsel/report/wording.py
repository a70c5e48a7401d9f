"""A selection's status in words that a non-specialist reads correctly."""

import math
import shlex
from collections.abc import Iterator
from pathlib import Path

from jaxsel.errors import first_few
from jaxsel.live.intake import Receipt
from jaxsel.live.status import Model, Status

_MAY_BE_WITHIN = 0.05
_MANY_UNANSWERED = 0.03


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def chance(probability: float) -> str:
    """An estimate is never shown as sure, nor rounded up to the wanted confidence."""
    if not 0.01 <= probability <= 0.99:
        return "over 99%" if probability > 0.5 else "under 1%"
    return f"{math.floor(100 * probability + 1e-6)}%"


def gap(model: Model) -> str:
    return "far behind" if model.expected_gap is None else f"{model.expected_gap:.2f}"


def contenders(status: Status) -> list[Model]:
    """Every model that may be within the tolerance."""
    named = (status.best, *status.tied)
    return [m for m in status.models if m.probability_within >= _MAY_BE_WITHIN or m.name in named]


def headline(status: Status) -> str:
    lead = "Take" if status.can_stop else "Best so far:"
    return f"{lead} {', or equally '.join([status.best, *status.tied])}"


def certainty(status: Status) -> str:
    claim = f"no other model beats it on these {count(status.items, 'item')}"
    if status.tolerance:
        claim += f" by more than {status.tolerance:g} accuracy points"
        claim += f" ({count(status.tolerance_items, 'item')})"
    return {
        "estimate": f"Estimate: the chance is {chance(status.confidence)} that {claim}. "
        "That is a forecast of the missing labels, not a guarantee.",
        "confirmed": f"Confirmed: {claim}. The test behind this passes a wrong model in at most "
        f"{100 * (1 - status.confidence):.4g}% of selections.",
        "certain": f"Certain: {claim}, whatever the missing labels are.",
    }[status.level]


def advice(status: Status) -> str:
    progress, wanted = status.confirmation, f"{100 * status.wanted_confidence:g}%"
    if status.can_stop:
        return "You can stop labelling."
    if progress and progress.state == "overtaken":
        return f"{progress.candidate} is being tested, but has fallen behind {status.best}."
    if progress and progress.state == "out_of_reach":
        cause = "it does not seem far enough ahead"
        if progress.unanswered_share >= _MANY_UNANSWERED:
            cause = (
                f"{progress.unanswered_share:.0%} of its items are skipped, disputed or pending, "
                "and each counts against it. Answering those would help most"
            )
        return f"Confirming {progress.candidate} looks out of reach: {cause}."
    if status.labels_remaining is None:
        return f"Nothing is left to ask. To reach {wanted}, label the skipped and disputed items."
    more = count(int(float(f"{status.labels_remaining:.1g}")), "more label")
    if progress:
        rivals = count(progress.open_rivals, "rival")
        return f"Keep labelling: roughly {more} to confirm {progress.candidate} against {rivals}."
    return f"Keep labelling: very roughly {more} to reach {wanted}."


def spending(status: Status) -> str:
    others = {"pending": status.pending, "skipped": status.skipped}
    text = f"{count(status.labels, 'label')} of {count(status.items, 'item')}"
    text += "".join(f", {number:,} {what}" for what, number in others.items() if number)
    if status.disputed:
        text += f", {len(status.disputed):,} disputed ({first_few(status.disputed)})"
    return f"{text}."


def accuracy(status: Status) -> str | None:
    if (found := status.accuracy) is None:
        return None
    widened = f", widened for {found.unanswered:,} without an answer" * bool(found.unanswered)
    return (
        f"Its accuracy on these items is about {found.estimate:.1%}, from a uniform sample of "
        f"{found.labels:,} ({100 * status.wanted_confidence:g}% interval: {found.low:.1%} to "
        f"{found.high:.1%}{widened})."
    )


SCOPE = "This verdict is about this pool of items, and takes your labels as right."


def next_steps(status: Status, path: Path) -> Iterator[str]:
    name, state = shlex.quote(str(path)), status.confirmation and status.confirmation.state
    if status.can_stop:
        yield f"jaxsel report {name} --out report.html"
        if status.level == "estimate":
            yield f"jaxsel confirm {name}  # for a guarantee"
        if status.accuracy is None:
            yield f"jaxsel ask {name} --uniform -n 100 --out sample.csv  # for its accuracy"
    elif state == "overtaken":
        yield f"jaxsel confirm {name}  # to test the new leader"
    elif status.pending:
        yield f"jaxsel tell {name} BATCH  # when answers are back"
    elif status.labels_remaining is None and (status.skipped or status.disputed):
        yield f"jaxsel tell {name} FILE  # with labels for the skipped and disputed items"
    else:
        yield f"jaxsel ask {name} -n 50 --out batch-{status.labels + status.skipped}.csv"


def outcomes(receipt: Receipt) -> Iterator[str]:
    yield f"Stored {count(len(receipt.stored), 'new label')}."
    tallies = {
        "skipped": receipt.skipped,
        "told before": receipt.known,
        "without an answer yet": receipt.unanswered,
    }
    yield from (f"{count(len(ids), 'item')} {what}." for what, ids in tallies.items() if ids)
    lists = {
        "Replaced, with the old label kept in the history": receipt.replaced,
        "Disputed, and so without a label": receipt.disputed,
        "Not stored, as it differs from an earlier label (--replace takes it)": receipt.conflicting,
        "Not stored, as it is older than a correction": receipt.outdated,
    }
    yield from (f"{what}: {first_few(ids, 10)}." for what, ids in lists.items() if ids)
