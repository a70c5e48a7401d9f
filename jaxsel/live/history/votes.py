"""Everything that was said about one item, and the answer that stands because of it."""

import dataclasses
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from jaxsel.core.settings import Settings
from jaxsel.core.status import Person
from jaxsel.live.history.store import Event


@dataclasses.dataclass(frozen=True)
class Case:
    """An answer without a name is the owner's. It stands, unless the owner sends it to review."""

    owners: Event | None = None  # a label, skip or dispute
    is_decided: bool = False  # the owner's label overruled or settled earlier ones
    votes: Mapping[str, Event] = dataclasses.field(default_factory=dict)  # by name
    review: Event | None = None  # the latest request for another person's answer
    heard_before_review: int = 0
    retracted: Mapping[str, float] = dataclasses.field(default_factory=dict)  # when, by name

    @property
    def heard(self) -> int:
        """How many have answered, with a label or a skip."""
        return len(self.votes) + bool(self.owners)

    @property
    def said(self) -> list[str]:
        """Every label that counts, once for each time that it was given."""
        events = filter(None, [self.owners, *self.votes.values()])
        return [label for event in events for label in labels_in(event)]

    @property
    def awaits_review(self) -> bool:
        is_settled = self.is_decided or self.heard > self.heard_before_review
        return self.review is not None and not is_settled

    @property
    def rests_on_owner(self) -> bool:
        return "label" in (self.owners or {}) and (self.is_decided or not self.review)

    def after(self, event: Event) -> "Case":
        others = {name: vote for name, vote in self.votes.items() if name != event.get("by")}
        match event["kind"]:
            case "vote":
                return dataclasses.replace(self, votes=others | {event["by"]: event})
            case "retract":
                when = {**self.retracted, event["by"]: event.get("time", 0)}
                owners = self.owners if event["by"] else None
                return dataclasses.replace(self, owners=owners, votes=others, retracted=when)
            case "review":
                return dataclasses.replace(self, review=event, heard_before_review=self.heard)
            case "undo":
                return Case()
        is_decided = event["kind"] == "label" and bool(self.said)
        return dataclasses.replace(self, owners=event, is_decided=is_decided)

    def standing(self, settings: Settings) -> Event | None:
        """A label, skip or dispute, as if one event had said it. The votes' order never matters."""
        if self.rests_on_owner or not self.votes:
            return self.owners
        return majority(self.said, settings) if self.said else {"kind": "skip"}


def majority(said: Sequence[str], settings: Settings) -> Event:
    """The commonest class. Of numbers the median, which is the majority's where there is one."""
    (label, most), *others = Counter(said).most_common()
    is_clear = not others or others[0][1] < most
    if others and not settings.classes:
        numbers = sorted(map(float, said))
        low, high = statistics.median_low(numbers), statistics.median_high(numbers)
        # Two graders may differ a little. Two true numbers may not.
        leeway = (settings.scale[1] - settings.scale[0]) / 2 if settings.scale else 0
        label, is_clear = spelt((low + high) / 2), high - low <= leeway
    if is_clear:
        return {"kind": "label", "label": label}
    return {"kind": "dispute", "labels": sorted(set(said))}


def people(cases: Iterable[Case], settings: Settings) -> list[Person]:
    """Each person is compared with what the others' answers alone would have given."""
    answers, matches = Counter[str](), defaultdict[str, list[bool]](list)
    for case in cases:
        answers.update(case.votes.keys())
        for name, vote in case.votes.items() if case.said[1:] else ():
            others = case.after({"kind": "retract", "by": name}).standing(settings) or {}
            if vote["label"] is not None and "label" in others:
                matches[name].append(vote["label"] == others["label"])
    return [
        Person(
            name=name,
            answers=count,
            compared=len(matches[name]),
            agreement=statistics.fmean(matches[name]) if matches[name] else None,
        )
        for name, count in answers.most_common()
    ]


def spelt(number: float) -> str:
    """A number as the history keeps it, in one spelling."""
    return repr(number + 0.0).removesuffix(".0")


def labels_in(event: Event) -> list[str]:
    return event.get("labels", [] if event.get("label") is None else [event["label"]])
