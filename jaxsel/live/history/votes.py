"""Everything that was said about one item, and the answer that stands because of it."""

import dataclasses
import itertools
from collections.abc import Collection, Mapping, Sequence

from jaxsel.core.answer import Answer, Event
from jaxsel.core.settings import Settings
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
    aside: Mapping[str, Answer] = dataclasses.field(default_factory=dict)  # votes that do not count
    overruled: Answer | None = None  # the nameless dispute that the owner settled
    checked: str = ""  # the person whose answer a second one gave again, for overlap
    is_reopened: bool = False  # it is a dispute until someone says more, whatever the majority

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
    def every_label(self) -> list[str]:
        """With those that were set aside or overruled, each once."""
        answers = [self.owners, self.overruled, *self.votes.values(), *self.aside.values()]
        return list({label: None for answer in answers if answer for label in answer.labels})

    @property
    def awaits_review(self) -> bool:
        is_settled = self.is_decided or self.heard > self.heard_before_review
        return self.review is not None and not is_settled

    @property
    def awaits_check(self) -> bool:
        """Whether it is out for overlap, which nobody waits for."""
        return self.awaits_review and "checks" in (self.review or {})

    @property
    def rests_on_owner(self) -> bool:
        has_label = self.owners is not None and self.owners.label is not None
        return has_label and (self.is_decided or not self.review)

    def after(self, event: Event) -> "Case":
        others = {name: vote for name, vote in self.votes.items() if name != event.get("by")}
        match event["kind"]:
            case "vote":
                votes = others | {event["by"]: Answer.of(event)}
                return dataclasses.replace(self, votes=votes, is_reopened=False)
            case "retract":
                when = {**self.retracted, event["by"]: event.get("time", 0)}
                owners = self.owners if event["by"] else None
                return dataclasses.replace(self, owners=owners, votes=others, retracted=when)
            case "review":
                checked = event.get("checks", self.checked)
                return dataclasses.replace(
                    self, review=event, heard_before_review=self.heard, checked=checked
                )
            case "cancel_review":
                return dataclasses.replace(self, review=None)
            case "reopen":
                owners = self.overruled if self.is_decided else self.owners
                return dataclasses.replace(
                    self, owners=owners, is_decided=False, review=None, is_reopened=True
                )
            case "undo":
                return Case()
        is_decided = event["kind"] == "label" and bool(self.said)
        answer = Answer.of(event)
        if self.owners and event.get("from") != "race":  # a corrected grade is of the same output
            answer = answer._replace(output=self.owners.output, cost=self.owners.cost)
        overruled = self.owners if self.owners and self.owners.is_disputed else self.overruled
        return dataclasses.replace(
            self, owners=answer, is_decided=is_decided, overruled=overruled, is_reopened=False
        )

    def without(self, people: Collection[str]) -> "Case":
        """With the votes of just these people set aside."""
        every = {**self.votes, **self.aside}
        votes = {name: vote for name, vote in every.items() if name not in people}
        if len(votes) == len(self.votes) and self.aside.keys() <= set(people):
            return self
        return dataclasses.replace(
            self,
            votes=votes,
            aside={name: vote for name, vote in every.items() if name in people},
            heard_before_review=self.heard_before_review + len(votes) - len(self.votes)
            if self.awaits_review
            else -1,
        )

    def is_settled_dispute(self, settings: Settings) -> bool:
        """Whether the owner or a majority has decided between labels that conflict."""
        if len(self.votes) < 2 and not (self.overruled or self.review):
            return False
        pairs = itertools.combinations(set(self.after({"kind": "reopen"}).said), 2)
        standing = self.standing(settings) or Answer()
        return standing.label is not None and any(conflict(*pair, settings) for pair in pairs)

    def standing(self, settings: Settings) -> Answer | None:
        """A label, skip or dispute, as if one person had said it. The order never matters."""
        if self.is_reopened and len(distinct := sorted(set(self.said))) > 1:
            return Answer(tuple(distinct))
        if self.rests_on_owner or not self.votes:
            return self.owners
        return settled(self.said, settings)


def settled(said: Sequence[str], settings: Settings) -> Answer:
    distinct = sorted(set(said))
    label = KINDS[settings.metric].answering.settle(said, settings) if distinct[1:] else None
    return Answer(tuple(distinct) if label is None else (label,))


def conflict(one: str, other: str, settings: Settings) -> bool:
    return settled([one, other], settings).is_disputed
