"""Where a selection stands, from its history alone.

As in the stored events, an "item" here is the number of a query.
"""

import copy
import dataclasses
import math
import secrets
import shlex
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from jaxsel.core.answer import Answer, Event, label_array
from jaxsel.core.queries import output_queries
from jaxsel.core.settings import Settings, Vocabulary
from jaxsel.data.collection import Collection
from jaxsel.data.pool import MISSING
from jaxsel.formats.tables.table import caseless
from jaxsel.kinds.registry import KINDS, METRICS
from jaxsel.live.history.scores import Scores
from jaxsel.live.history.tallies import Tallies
from jaxsel.live.history.versions import Versions
from jaxsel.live.history.votes import Case

_TICKET_LETTERS = "23456789abcdefghjkmnpqrstuvwxyz"
_UNHEARD = Case()
_PLANS = {"ask", "cancel", "review", "sample", "measure", "freeze", "draw", "change"}
_PLANS |= {"aside", "shorten", "unfreeze"}


class Tested(NamedTuple):
    """The names in a test, which outlast a change of the pool."""

    candidate: str | None = None
    against: str | None = None
    each_slice: bool = False

    def as_options(self) -> str:
        """Those of `jaxsel confirm` that start this test."""
        options = {"--model": self.candidate, "--against": self.against}
        named = [f"{flag} {shlex.quote(name)}" for flag, name in options.items() if name]
        return " ".join([*named, "--each-slice"] if self.each_slice else named)


@dataclasses.dataclass(frozen=True)
class Freeze:
    """The start of one attempt at confirming a model."""

    number: int
    candidate: int
    against: int | None  # its only rival, if one was named
    each_slice: bool
    candidates: int  # the models of which it may have been chosen by looking at the pool
    touched: frozenset[int]  # items that were asked for or answered before it began

    def among(self, models: Sequence[str]) -> Tested:
        against = None if self.against is None else models[self.against]
        return Tested(models[self.candidate], against, self.each_slice)


_Attempt = tuple[Freeze, list[Event], dict[int, str]]
"""Its start, its draws, and the labels that were sent to review since."""


class Shelved(NamedTuple):
    """What is kept of an item that has left the pool, in case it comes back."""

    case: Case
    revised: float | None
    tickets: list[str]
    judged: float | None = None


class Ledger:
    def __init__(self, settings: Settings, history: Iterable[Event] = ()) -> None:
        self.settings, self.kind = settings, KINDS[settings.metric]
        self.queries = self.kind.queries(settings.num_items, len(settings.models))
        self.classes = list(settings.classes)  # none in regression, or for graded outputs
        self.synonyms: dict[str, str] = {}  # the class that a labeller's word stands for
        self.names: dict[str, str] = {}  # of people, by their caseless form
        self.set_aside: frozenset[str] = frozenset()  # the people whose answers do not count
        self.on_page: set[str] = set()  # those who were ever handed an item there

        self.tickets: dict[int, str] = {}  # in the order asked
        self.purposes: dict[int, str] = {}  # for which each item was asked
        self.for_page: dict[int, Event] = {}  # asked for there, with its latest lease
        self.cases: dict[int, Case] = {}
        self.answers: dict[int, Answer] = {}  # each item's standing label, skip or dispute
        self.revised: dict[int, float] = {}  # when the owner last replaced, disputed or undid it
        self.item_of: dict[str, int | None] = {}  # by ticket; None if it has left the pool
        self.shelved: dict[str, Shelved] = {}  # by id
        self.former_ids: dict[str, int | None] = {}  # of outputs, which dropped models gave too

        self.judged: dict[int, float] = {}  # a judge's scores
        self.spent: float | None = None  # the money that all calls have cost
        self.versions, self.scores, self.tallies = Versions(), Scores({}), Tallies()

        self.samples: list[Event] = []
        self.before_sampling: Event | None = None  # the last verdict before the first sample
        self.measurement: list[Event] = []  # the batches of a sample with unequal chances
        self._models_tried = set(settings.models)  # with those that were dropped
        self.freeze: Freeze | None = None
        self.is_test_named = False  # whether the user chose the latest test's candidate
        self._ended: Freeze | None = None  # a test of this pool that was withdrawn
        self._withdrawn = Tested()  # one of an earlier pool, whose models had other numbers
        self.draws: list[Event] = []  # since the freeze
        self.before_review: dict[int, str] = {}  # the labels sent to review since the freeze
        self._suspended: dict[frozenset[str], _Attempt] = {}  # by who was set aside during it
        self.new_models: list[str] = []  # that the latest addition brought
        self.attempts = self.withdrawn_samples = 0
        self.verdicts: list[Event] = []
        self.revision = 0  # counts the events that can change a verdict
        self.changes = 0  # of the pool
        self.plans = 0  # counts those that can change what may be asked for
        self.last_batch = 0  # how many items the latest unbroken run of `ask` events had
        self._was_asking = False
        self._wanted_for: dict[int, str] = {}
        for event in history:
            self.add(event)

    def copy(self) -> "Ledger":
        """One that later events leave as it is."""
        twin = copy.copy(self)
        vars(twin).update({key: copy.copy(value) for key, value in vars(self).items()})
        return twin

    def has_pool_of(self, other: "Ledger") -> bool:
        """Whether the numbers of items and models mean the same in both."""
        return (self.settings, self.changes) == (other.settings, other.changes)

    def add(self, event: Event) -> None:
        kind, item = event["kind"], event.get("item", MISSING)
        self.revision += kind not in ("ask", "cancel", "lease", "verdict")
        self.plans += kind in _PLANS
        if "cost" in event:
            self.spent = (self.spent or 0) + event["cost"]
        if kind == "ask":
            self.last_batch = self.last_batch + 1 if self._was_asking else 1
        self._was_asking = kind == "ask"
        if "by" in event:
            self.names.setdefault(caseless(event["by"]), event["by"])
        if "ticket" in event:
            self.item_of[event["ticket"]] = item
        if kind == "lease":
            self.on_page.add(event["by"])
        if kind == "lease" or event.get("page"):
            self.for_page[item] = event
        match kind:
            case "ask":
                self.tickets[item] = event["ticket"]
                row = item // self.queries.per_item
                self.purposes[item] = self._wanted_for.get(row, "choosing")
            case "label" | "skip" | "dispute" | "undo" | "vote" | "retract" | "review" | "reopen":
                self._hear(item, event)
            case "cancel":
                for asked in (self.tickets, self.purposes, self.for_page):
                    asked.pop(item, None)
            case "cancel_review":
                self._file(item, self.cases[item].after(event))
            case "aside":
                self._set_aside(frozenset(event["people"]))
            case "shorten":
                self._shorten_measurement(event["size"], event["threshold"])
            case "unfreeze":
                self._withdraw_test()
            case "judge":
                self.judged.update(event["scores"])
            case "tally":
                self.tallies = self.tallies.after(event)
                for person in filter(None, (row.by for row in self.tallies.rows)):
                    self.names.setdefault(caseless(person), person)
            case "scores":
                self.scores.add(event)
            case "define":
                self.versions = self.versions.after(event)
            case "class":
                self.classes.append(event["name"])
            case "synonym":
                self.synonyms[event["word"]] = event["name"]
            case "sample" | "measure":
                (self.samples if kind == "sample" else self.measurement).append(event)
                self._wanted_for |= dict.fromkeys(event["asked"], "measuring")
            case "freeze":
                self.attempts += 1
                pair = event["candidate"], event.get("against")
                self.is_test_named = bool(event.get("is_named"))
                is_planned = self.is_test_named and not (
                    self.cases or self.judged or self.changes or self.tallies.tables
                )
                tried = max(len(self._models_tried), len(self.versions.tried))
                self.freeze = Freeze(
                    self.attempts,
                    *pair,
                    each_slice=event.get("each_slice", False),
                    candidates=1 if is_planned else tried,
                    touched=frozenset(self.touched),
                )
                self.draws, self.before_review = [], {}
            case "draw":
                self.draws.append(event)
                self._wanted_for[item] = "confirming"
            case "change":
                self._follow(event)
            case "verdict":
                self.verdicts.append(event)
                if not self.samples:
                    self.before_sampling = event

    def _hear(self, item: int, event: Event) -> None:
        kind, earlier = event["kind"], self.answers.get(item, Answer())
        if kind == "review":
            if earlier.label is not None and "checks" not in event:
                self.before_review.setdefault(item, earlier.label)
            if not event.get("page"):
                self.for_page.pop(item, None)
        elif "by" not in event and (kind == "dispute" or earlier.labels):
            self.revised[item] = event["time"]
        self._file(item, self.cases.get(item, _UNHEARD).after(event))

    def _file(self, item: int, case: Case) -> None:
        self.cases[item] = case
        self.answers.pop(item, None)
        if standing := case.standing(self.settings):
            self.answers[item] = standing

    def _set_aside(self, people: frozenset[str]) -> None:
        """A test that rests on other labels is withdrawn, and goes on if those come back."""
        labels, earlier, self.set_aside = self.labels, self.set_aside, people
        self.tallies = dataclasses.replace(self.tallies, set_aside=people)
        for item, case in self.cases.items():
            if (now := case.without(people)) is not case:
                self._file(item, now)
                if item not in self.answers:  # so that it is asked for again
                    self.tickets.pop(item, None)
                    self.for_page.pop(item, None)
        if labels == self.labels:
            return
        if self.freeze:
            self._suspended[earlier] = self.freeze, self.draws, self.before_review
        self._withdraw_test()
        if resumed := self._suspended.pop(people, None):
            self.freeze, self.draws, self.before_review = resumed[0], [*resumed[1]], {**resumed[2]}

    def _withdraw_test(self) -> None:
        self._ended, self.freeze, self.draws = self.freeze or self._ended, None, []

    def _shorten_measurement(self, size: int, threshold: float) -> None:
        """Keeps so many items of the latest batch."""
        last = self.measurement.pop()
        kept = {key: last[key][:size] for key in ("items", "weights")}
        kept["asked"] = [item for item in last["asked"] if item in kept["items"]]
        self.measurement += [last | kept | {"threshold": threshold}] if size else []
        self.withdrawn_samples += not self.measurement
        for item in last["items"][size:]:
            self._wanted_for.pop(item, None)

    def _follow(self, change: Event) -> None:
        """Renumbers the items as the pool did. Draws from the old pool say nothing of the new."""
        self.changes += 1
        moved, left = dict(change["moved"]), dict(change["left"])
        for item, key in left.items():
            case = self.cases.get(item, _UNHEARD)
            self.shelved[key] = Shelved(case, self.revised.get(item), [], self.judged.get(item))
        for ticket, asked in self.item_of.items():
            if asked in left:
                self.shelved[left[asked]].tickets.append(ticket)
        moved |= dict.fromkeys(left)
        for name in ("tickets", "purposes", "for_page", "cases", "answers", "revised", "judged"):
            kept = {moved.get(item, item): value for item, value in vars(self)[name].items()}
            kept.pop(None, None)
            setattr(self, name, kept)
        self.item_of = {ticket: moved.get(item, item) for ticket, item in self.item_of.items()}
        self.former_ids = {key: moved.get(item, item) for key, item in self.former_ids.items()}
        self.former_ids |= dict(change.get("former_ids", ()))
        for key, item in change["back"]:
            case, revised, tickets, judged = self.shelved.pop(key, Shelved(_UNHEARD, None, []))
            self._file(item, case.without(self.set_aside))
            self.revised |= {} if revised is None else {item: revised}
            self.judged |= {} if judged is None else {item: judged}
            self.item_of |= dict.fromkeys(tickets, item)
        old_models, models = change["models"]
        self.tallies = self.tallies.among(set(models).difference(change.get("edited", ())))
        self.scores.follow(moved, models)
        self.new_models = [name for name in models if name not in old_models] or self.new_models
        self._models_tried = self._models_tried | set(old_models)
        self._withdraw_test()
        if self._ended:
            self._withdrawn, self._ended = self._ended.among(old_models), None
        self._wanted_for, self._suspended = {}, {}
        self.withdrawn_samples += bool(self.measurement)
        self.measurement = []
        if not change["keeps_sample"]:
            self.withdrawn_samples += bool(self.samples)
            self.samples, self.before_sampling = [], None

    @property
    def tested(self) -> Tested:
        """The latest test, even if it is withdrawn."""
        latest = self.freeze or self._ended
        return latest.among(self.settings.models) if latest else self._withdrawn

    @property
    def touched(self) -> set[int]:
        return self.tickets.keys() | self.answers.keys()

    @property
    def known(self) -> list[int]:
        """Every query that the history says anything about. A cancelled ticket may still return."""
        asked = {item for item in self.item_of.values() if item is not None}
        return sorted(asked | self.cases.keys() | self.judged.keys())

    @property
    def pending(self) -> list[int]:
        return [item for item in self.tickets if item not in self.answers]

    @property
    def out(self) -> dict[int, str]:
        """The ticket of every item that awaits an answer, be it a first one or a review."""
        reviews = {
            item: case.review["ticket"]
            for item, case in self.cases.items()
            if case.review and case.awaits_review
        }
        return reviews | {item: self.tickets[item] for item in self.pending}

    @property
    def awaited(self) -> list[int]:
        """The items that are out for a sample or for a review."""
        sampled = {item for batch in self.samples + self.measurement for item in batch["items"]}
        out = (item for item in self.out if not self.is_check(item))
        return [item for item in out if item in sampled or item in self.answers]

    @property
    def orphans(self) -> list[int]:
        """The items whose labels are all set aside, and which nobody else was asked for."""
        cases = self.cases.items() if self.set_aside else ()
        lost = (item for item, case in cases if any(vote.labels for vote in case.aside.values()))
        return [item for item in lost if item not in self.answers and item not in self.tickets]

    def is_check(self, item: int) -> bool:
        return item in self.answers and self.cases[item].awaits_check

    @property
    def changed_by_review(self) -> list[int]:
        """Since the freeze. Someone chose these items, so a confirmation must not profit."""
        before = self.before_review.items() if self.freeze else ()
        return [item for item, label in before if self.answers.get(item, Answer()).label != label]

    @property
    def labels(self) -> dict[int, str]:
        return {item: a.label for item, a in self.answers.items() if a.label is not None}

    @property
    def skipped(self) -> list[int]:
        return [item for item, answer in self.answers.items() if not answer.labels]

    @property
    def disputed(self) -> list[int]:
        return [item for item, answer in self.answers.items() if answer.is_disputed]

    @property
    def vocabulary(self) -> Vocabulary:
        metric = METRICS[self.settings.metric]
        return Vocabulary(self.settings, metric, self.classes, self.synonyms, bool(self.freeze))

    def count(self, name: str | None) -> int | None:
        """How many labels are of this class."""
        return None if name is None else list(self.labels.values()).count(name)

    def mean_costs(self) -> list[float] | None:
        """What a grade of each model costs. It is rough, so that it seldom changes."""
        declared, paid = self.settings.grade_costs, defaultdict[int, list[float]](list)
        is_of_one_model = self.kind.outputs_shown == 1
        for query, answer in self.answers.items() if self.spent and is_of_one_model else ():
            if answer.cost is not None:
                paid[query % self.queries.per_item].append(answer.cost)
        if not paid:
            return declared
        means = {model: statistics.fmean(costs) for model, costs in paid.items()}
        guesses = declared or [statistics.fmean(means.values())] * self.queries.per_item
        costs = (means.get(model, guess) for model, guess in enumerate(guesses))
        return [cost and 2 ** (round(2 * math.log2(cost)) / 2) for cost in costs]

    def informed(self, collection: Collection) -> Collection:
        """The stored pool, with the costs and the judge's scores that the history has."""
        costs, judge = self.mean_costs(), None
        if self.judged:
            scores = np.full(self.queries.size, np.nan)
            scores[list(self.judged)] = list(self.judged.values())
            judge = scores[output_queries(collection.predictions)]
        return dataclasses.replace(
            collection,
            costs=None if costs is None else np.array([costs]),
            judge=judge,
            tally=self.tallies.array(self.settings.models, self.classes),
        )

    @property
    def num_answers(self) -> int:
        """The labels that stand, and any votes that are about no item."""
        return len(self.labels) + self.tallies.total

    def label_array(self) -> np.ndarray:
        if self.kind.answering.scored:
            return self.scores.array(self.labels, self.queries.size, self.settings.models)
        return label_array(self.labels, self.queries.size, self.classes)


def ask_event(item: int, kind: str = "ask") -> Event:
    """Tickets are random, so that one from another selection is never taken for ours."""
    letters = "".join(secrets.choice(_TICKET_LETTERS) for _ in range(10))
    return {"kind": kind, "item": item, "ticket": f"q-{letters}"}
