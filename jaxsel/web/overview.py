"""What the page says about a status. The sentences are those of the commands and the report."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from jaxsel.core.status import Status
from jaxsel.kinds.registry import METRICS
from jaxsel.live.answers import backlog
from jaxsel.live.history.ledger import Ledger
from jaxsel.report.selection import facts, scopes, terms, wording

SAMPLE = 100  # items that a click queues to measure the winner
REVIEWS = 20  # labels that a click sends to review
_NEW_SHOWN = 10  # models that were just added, wherever they rank


class Action(NamedTuple):
    name: str  # of its call
    title: str
    purpose: str
    is_advised: bool = False
    body: Mapping[str, str] | None = None


def describe(status: Status, ledger: Ledger) -> dict[str, Any]:
    is_done, queued = wording.has_enough(status), backlog.queued(ledger)
    offered = _actions(status, can_review=_can_review(ledger))
    busy = [work for work, items in queued.items() if items]
    cheaper = [[m.name, terms.price(m), reason] for m, reason in wording.cheaper_models(status)]
    return {
        "simulated": "Simulated data" if ledger.settings.source == "simulated" else None,
        "verdict": {
            "headline": wording.headline(status),
            "sentences": [wording.certainty(status), *wording.details(status)],
            "tone": "bad" if wording.refutation(status) else "good" if is_done else "",
        },
        "progress": _progress(status),
        "spending": wording.spending(status),
        "advice": wording.advice(status),
        "scope": scopes.caveat(status),
        "caveat": terms.words(status).caveat,
        "ties": wording.ties(status),
        "queued": list(_queued(status, queued)),
        "actions": [a._asdict() for a in offered if a.name not in busy],
        "confirmable": [m.name for m in status.models] if _can_test(status) else [],
        "has_examples": bool(status.labels and status.models[1:]),
        **_models(status, ledger.new_models),
        "cheaper": {"headings": ["Model", "Price", "Why it is not taken"], "rows": cheaper},
        "slices": _slices(status),
        "people": _people(status),
    }


def _can_test(status: Status) -> bool:
    return status.can_confirm and len(status.models) > 1


def _can_review(ledger: Ledger) -> bool:
    """Whether someone on the page has left a labelled item to others."""
    people = backlog.reviewers(ledger)
    return any(people - ledger.cases[item].votes.keys() for item in ledger.labels)


def _queued(status: Status, queued: Mapping[backlog.Purpose, list[int]]) -> Iterator[dict]:
    if (test := status.confirmation) and not test.is_decided:
        yield {"work": "confirm", "text": f"The next items test {test.candidate}."}
    aims = {"measure": "to measure the winner", "review": "for another person's opinion"}
    for work, items in queued.items():
        if items:
            yield {"work": work, "text": f"{terms.count(len(items), 'item')} queued {aims[work]}."}


def _progress(status: Status) -> float:
    if wording.has_enough(status):
        return 1
    if status.labels_remaining is None:
        return status.labels / (status.outputs or status.items)
    return status.labels / max(status.labels + status.labels_remaining, 1)


def _actions(status: Status, can_review: bool) -> Iterator[Action]:
    if not status.labels:
        return
    test, noun = status.confirmation, terms.answer(status)
    is_tested = test is not None and test.candidate == status.best and not terms.pair_test(status)
    if status.can_confirm and status.level == "estimate" and not is_tested:
        yield Action(
            "confirm",
            f"Confirm {status.best}",
            "Turns the estimate into a guarantee. Items are then drawn at random, and a skipped "
            "one counts against the model.",
            is_advised=status.can_stop or (test is not None and test.state == "overtaken"),
            body={"model": status.best},
        )
    if terms.takes_sample(status) and not terms.is_complete(status):
        yield Action(
            "measure",
            "Measure the winner",
            f"Queues {SAMPLE} items at random, which give its {METRICS[status.metric].in_words()}.",
            is_advised=status.level != "estimate" and status.value is None,
        )
    if can_review:
        yield Action(
            "review",
            f"Send {noun}s to review",
            f"Another person answers up to {REVIEWS} items on which the verdict hangs.",
        )


def _models(status: Status, new: Sequence[str]) -> dict[str, Any]:
    headings = ["Model", "Chance of being within the tolerance", "Chance of being best"]
    headings += [f"Expected gap ({terms.gap_unit(status)})"]
    headings += terms.further_columns(status, status.models[0])
    shown = {*(model.name for model in facts.leaders(status)), *new[:_NEW_SHOWN]}
    leading, others = list[list[str]](), list[list[str]]()
    for model in status.models:
        chances = map(terms.model_chance, (model.probability_within, model.probability_best))
        further = terms.further_columns(status, model).values()
        row = [model.name, *chances, terms.gap(model), *further]
        (leading if model.name in shown else others).append(row)
    chosen = status.best if status.labels else None
    return {
        "models": {"headings": headings, "rows": leading, "chosen": chosen},
        "other_models": {"headings": headings, "rows": others},
    }


def _slices(status: Status) -> dict[str, Any]:
    headings, rows = scopes.slice_table(status)
    legend = scopes.slice_legend(status)
    return {"headings": headings, "rows": rows if status.labels else [], "legend": legend}


def _people(status: Status) -> dict[str, Any]:
    rows = [
        [
            person.name,
            f"{person.set_aside:,} set aside" if person.set_aside else f"{person.answers:,}",
            f"{person.skips:,}",
            wording.error_rate(person),
        ]
        for person in status.people
    ]
    return {
        "headings": ["Name", "Answers", "Skips", "Error rate"],
        "rows": rows,
        "flagged": [person.name for person in status.people if person.flagged],
        "set_aside": [person.name for person in status.people if person.set_aside],
    }
