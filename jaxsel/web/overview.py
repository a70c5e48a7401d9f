"""What the page says about a status. The sentences are those of the commands and the report."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from jaxsel.core.status import Status
from jaxsel.kinds.registry import METRICS
from jaxsel.report.selection import facts, scopes, terms, wording

SAMPLE = 100  # items that a click queues to measure the winner
REVIEWS = 20  # labels that a click sends to review


class Action(NamedTuple):
    name: str  # of its call
    title: str
    purpose: str
    is_advised: bool = False
    body: Mapping[str, str] | None = None


def describe(status: Status) -> dict[str, Any]:
    is_done = wording.has_enough(status)
    return {
        "verdict": {
            "headline": wording.headline(status),
            "sentences": [wording.certainty(status), *wording.details(status)],
            "tone": "bad" if wording.refutation(status) else "good" if is_done else "",
        },
        "progress": _progress(status),
        "spending": wording.spending(status),
        "advice": wording.advice(status),
        "scope": scopes.caveat(status),
        "actions": [action._asdict() for action in _actions(status)],
        "models": _models(status),
        "slices": _slices(status),
        "people": _people(status),
    }


def for_labeller(status: Status, by: str, queued: int) -> dict[str, str | None]:
    """It names no model, since that could sway an answer."""
    own = sum(person.answers for person in status.people if person.name == by)
    enough = f"There are enough {terms.answer(status)}s for a verdict. You can stop."
    if status.is_pool_too_small:
        enough = f"More {terms.answer(status)}s of these items would decide nothing. You can stop."
    return {
        "enough": enough if wording.has_enough(status) and not queued else None,
        "tally": f"{own:,} by you, {terms.count(status.labels, terms.answer(status))} in all",
    }


def dispute(answers: Mapping[str, str]) -> list[dict[str, str]]:
    """Each answer once, with the people who gave it."""
    return [
        {"label": label, "people": ", ".join(name for name in answers if answers[name] == label)}
        for label in sorted(set(answers.values()))
    ]


def _progress(status: Status) -> float:
    if wording.has_enough(status):
        return 1
    if status.labels_remaining is None:
        return status.labels / (status.outputs or status.items)
    return status.labels / max(status.labels + status.labels_remaining, 1)


def _actions(status: Status) -> Iterator[Action]:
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
    yield Action(
        "review",
        f"Send {noun}s to review",
        f"Another person answers up to {REVIEWS} items on which the verdict hangs.",
    )


def _models(status: Status) -> dict[str, Any]:
    headings = ["Model", "Chance of being within the tolerance", "Chance of being best"]
    headings += [f"Expected gap ({terms.gap_unit(status)})"]
    headings += terms.further_columns(status, status.models[0])
    rows = []
    for model in facts.leaders(status):
        chances = map(terms.model_chance, (model.probability_within, model.probability_best))
        further = terms.further_columns(status, model).values()
        rows.append([model.name, *chances, terms.gap(model), *further])
    return {"headings": headings, "rows": rows, "chosen": status.best if status.labels else None}


def _slices(status: Status) -> dict[str, Any]:
    headings, rows = scopes.slice_table(status)
    legend = scopes.slice_legend(status)
    return {"headings": headings, "rows": rows if status.labels else [], "legend": legend}


def _people(status: Status) -> dict[str, Any]:
    rows = [
        [
            person.name,
            f"{person.answers:,}",
            f"{person.compared:,}",
            "–" if person.agreement is None else f"{person.agreement:.0%}",
        ]
        for person in status.people
    ]
    return {"headings": ["Name", "Answers", "Also answered by others", "Agreement"], "rows": rows}
