"""Everything that was said about one item, and the answer that stands because of it."""

import dataclasses
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from jaxsel.core.answer import Answer, Event
from jaxsel.core.settings import Settings
from jaxsel.core.status import Person
from jaxsel.kinds.registry import KINDS


@dataclasses.dataclass(frozen=True)
class Case:
    """An answer without a name is the owner's. It stands, unless the owner sends it to review."""

    owners: Answer | None = None
    is_decided: bool = False  # the owner's label overruled or settled earlier ones
    votes: Mapping[str, Answer] = dataclasses.field(default_factory=dict)  # by name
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
        answers = filter(None, [self.owners, *self.votes.values()])
        return [label for answer in answers for label in answer.labels]

    @property
    def awaits_review(self) -> bool:
        is_settled = self.is_decided or self.heard > self.heard_before_review
        return self.review is not None and not is_settled

    @property
    def rests_on_owner(self) -> bool:
        has_label = self.owners is not None and self.owners.label is not None
        return has_label and (self.is_decided or not self.review)

    def after(self, event: Event) -> "Case":
        others = {name: vote for name, vote in self.votes.items() if name != event.get("by")}
        match event["kind"]:
            case "vote":
                return dataclasses.replace(self, votes=others | {event["by"]: Answer.of(event)})
            case "retract":
                when = {**self.retracted, event["by"]: event.get("time", 0)}
                owners = self.owners if event["by"] else None
                return dataclasses.replace(self, owners=owners, votes=others, retracted=when)
            case "review":
                return dataclasses.replace(self, review=event, heard_before_review=self.heard)
            case "undo":
                return Case()
        is_decided = event["kind"] == "label" and bool(self.said)
        answer = Answer.of(event)
        if self.owners and event.get("from") != "race":  # a corrected grade is of the same output
            answer = answer._replace(output=self.owners.output, cost=self.owners.cost)
        return dataclasses.replace(self, owners=answer, is_decided=is_decided)

    def standing(self, settings: Settings) -> Answer | None:
        """A label, skip or dispute, as if one person had said it. The order never matters."""
        if self.rests_on_owner or not self.votes:
            return self.owners
        return settled(self.said, settings)


def settled(said: Sequence[str], settings: Settings) -> Answer:
    distinct = sorted(set(said))
    label = KINDS[settings.metric].answering.settle(said, settings) if distinct[1:] else None
    return Answer(tuple(distinct) if label is None else (label,))


def people(cases: Iterable[Case], settings: Settings) -> list[Person]:
    """Each person is compared with what the others' answers alone would have given."""
    answers, matches = Counter[str](), defaultdict[str, list[bool]](list)
    for case in cases:
        answers.update(case.votes.keys())
        for name, vote in case.votes.items() if case.said[1:] else ():
            others = case.after({"kind": "retract", "by": name}).standing(settings)
            if vote.label is not None and others and others.label is not None:
                matches[name].append(vote.label == others.label)
    return [
        Person(
            name=name,
            answers=count,
            compared=len(matches[name]),
            agreement=statistics.fmean(matches[name]) if matches[name] else None,
        )
        for name, count in answers.most_common()
    ]
