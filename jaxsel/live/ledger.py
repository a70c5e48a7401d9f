"""Where a selection stands, from its history alone."""

import dataclasses
import secrets
from collections.abc import Iterable

import numpy as np

from jaxsel.data.pool import MISSING
from jaxsel.live.settings import Settings
from jaxsel.live.store import Event

_TICKET_LETTERS = "23456789abcdefghjkmnpqrstuvwxyz"


@dataclasses.dataclass
class Freeze:
    """The start of one attempt at confirming a model, and the draws since."""

    number: int
    candidate: int
    touched: set[int]  # items that were asked for or answered before it began
    draws: list[Event] = dataclasses.field(default_factory=list)


class Ledger:
    def __init__(self, settings: Settings, history: Iterable[Event]) -> None:
        self._num_queries = settings.num_queries
        self.classes = list(settings.classes)  # none in regression, or for graded outputs
        self.synonyms: dict[str, str] = {}  # the class that a labeller's word stands for
        self.tickets: dict[int, str] = {}  # in the order asked
        self.answers: dict[int, Event] = {}  # each item's label, skip or dispute
        self.revised: dict[int, float] = {}  # when a label was last replaced, disputed or undone
        self.samples: list[Event] = []
        self.freeze: Freeze | None = None
        self.before_sampling: Event | None = None  # the last verdict before the first sample
        self.verdicts: list[Event] = []
        self.revision = 0  # counts the events that can change a verdict
        for event in history:
            self._add(event)

    def _add(self, event: Event) -> None:
        kind, item = event["kind"], event.get("item", MISSING)
        self.revision += kind not in ("ask", "verdict")
        match kind:
            case "ask":
                self.tickets[item] = event["ticket"]
            case "label" | "skip" | "dispute" | "undo":
                earlier = self.answers.pop(item, None)
                if kind == "dispute" or (earlier and earlier["kind"] != "skip"):
                    self.revised[item] = event["time"]
                if kind != "undo":
                    self.answers[item] = event
            case "class":
                self.classes.append(event["name"])
            case "synonym":
                self.synonyms[event["word"]] = event["name"]
            case "sample":
                self.samples.append(event)
            case "freeze":
                number = self.freeze.number + 1 if self.freeze else 1
                self.freeze = Freeze(number, event["candidate"], self.touched)
            case "draw":
                assert self.freeze
                self.freeze.draws.append(event)
            case "verdict":
                self.verdicts.append(event)
                if not self.samples:
                    self.before_sampling = event

    @property
    def touched(self) -> set[int]:
        return self.tickets.keys() | self.answers.keys()

    @property
    def pending(self) -> list[int]:
        return [item for item in self.tickets if item not in self.answers]

    @property
    def labels(self) -> dict[int, str]:
        return {item: self.answers[item]["label"] for item in self.having("label")}

    def having(self, kind: str) -> list[int]:
        return [item for item, answer in self.answers.items() if answer["kind"] == kind]

    def count(self, name: str | None) -> int | None:
        """How many labels are of this class."""
        return None if name is None else list(self.labels.values()).count(name)

    def label_array(self) -> np.ndarray:
        """[N] Class indices with MISSING for no label, or numbers with NaN."""
        labels, index = self.labels, {name: i for i, name in enumerate(self.classes)}
        array = np.full(self._num_queries, np.int32(MISSING) if index else np.nan)
        array[list(labels)] = [index[text] if index else float(text) for text in labels.values()]
        return array


def ask_event(item: int) -> Event:
    """Tickets are random, so that one from another selection is never taken for ours."""
    letters = "".join(secrets.choice(_TICKET_LETTERS) for _ in range(10))
    return {"kind": "ask", "item": item, "ticket": f"q-{letters}"}


def grade_event(cell: int, grade: float, origin: str) -> Event:
    return {"kind": "label", "item": cell, "label": spelt(grade), "from": origin}


def spelt(number: float) -> str:
    """A number as the history keeps it, in one spelling."""
    return repr(number + 0.0).removesuffix(".0")


def mask(items: Iterable[int], num_items: int) -> np.ndarray:
    chosen = np.zeros(num_items, bool)
    chosen[list(items)] = True
    return chosen
