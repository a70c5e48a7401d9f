"""What the overview asks for. Each public method is a call, from JSON to JSON."""

from collections.abc import Sequence

from jaxsel.errors import unknown_name
from jaxsel.live.answers import backlog, disputes
from jaxsel.live.answers.disputes import Dispute
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.history.store import Store
from jaxsel.report.selection import examples, facts, terms
from jaxsel.web import overview
from jaxsel.web.items import Items
from jaxsel.web.labeller_calls import Reply, form_of
from jaxsel.web.worker import Worker

_SETTLERS = {True: "the owner", False: "the majority"}


class OwnerCalls:
    def __init__(self, worker: Worker, items: Items) -> None:
        self._worker, self._selection, self._items = worker, worker.selection, items

    def overview(self, open_shown: int = 10, settled_shown: int = 0) -> Reply:
        if not (status := self._worker.status):
            return {}
        with self._selection._file.open() as (stored, ledger):
            settled = disputes.settled(ledger)
            others = {
                "is_updating": ledger.revision != self._worker.revision,
                "form": form_of(ledger),
                "disputes": self._disputes(stored, ledger, ledger.disputed, open_shown),
                "settled": self._disputes(stored, ledger, settled, settled_shown),
            }
            return {"overview": overview.describe(status, ledger) | others}

    def examples(self) -> Reply:
        """Items on which the leaders differ. It takes a pass over the pool, so it is asked for."""
        names = facts.compared_models(self._selection.status(overturn=False))
        columns, shown = self._selection.settings.detail_columns, []
        for winner, wins in zip(names, examples.of_pair(self._selection, names), strict=False):
            for case in wins:
                details = dict(zip(columns, case.texts, strict=True))
                details |= {} if case.truth is None else {"truth": case.truth}
                parts = [self._items.part(name, text) for name, text in details.items()]
                for name, result, text in zip(names, case.results, case.outputs, strict=True):
                    heading, text = (name, result) if text is None else (f"{name}: {result}", text)
                    parts.append(self._items.part(heading, text) | {"is_output": True})
                heading = f"{winner} does better on {case.item_id}"
                shown.append({"heading": heading, "id": case.item_id, "parts": parts})
        return {"examples": shown}

    def confirm(self, model: str) -> Reply:
        self._selection.confirm(model)
        return self._done(f"Started the test of {model}.")

    def measure(self) -> Reply:
        queued = backlog.queue(self._selection, "measure", overview.SAMPLE)
        return self._done(f"Queued {terms.count(queued, 'item')} for the labellers.")

    def review(self) -> Reply:
        if not (queued := backlog.queue(self._selection, "review", overview.REVIEWS)):
            return self._done("No answer needs a review that someone else here could give.")
        return self._done(f"Queued {terms.count(queued, 'item')}, each for another person.")

    def cancel(self, work: str) -> Reply:
        match work:
            case "confirm":
                backlog.cancel_test(self._selection)
            case "measure" | "review":
                backlog.cancel(self._selection, work)
            case _:
                raise unknown_name("work", work, ["confirm", "measure", "review"])
        return self._done("Cancelled. The answers so far still count.")

    def settle(self, item: str, label: str, outliers: bool = False) -> Reply:
        if self._selection.tell({item: label}, replace=True, outliers=outliers).queried:
            return {"queried": True}
        return self._done(f"Settled as {label}.")

    def reopen(self, item: str) -> Reply:
        with self._selection._file.open(writing=True) as (stored, ledger):
            disputes.reopen(stored, ledger, item)
        return self._done("Reopened. It is among the disputes to settle.")

    def set_aside(self, person: str) -> Reply:
        return self._done(" ".join(self._selection.drop(people=[person])))

    def bring_back(self, person: str) -> Reply:
        return self._done(" ".join(self._selection.add(people=[person])))

    def _done(self, outcome: str) -> Reply:
        self._worker.renew_status()
        return {"outcome": outcome}

    def _disputes(self, stored: Store, ledger: Ledger, items: Sequence[int], shown: int) -> Reply:
        found = (Dispute.of(stored, ledger, item) for item in items[: max(shown, 0)])
        return {
            "total": len(items),
            "shown": [
                {
                    "question": self._items.shown(question),
                    "answers": [{"label": x, "people": ", ".join(people[x])} for x in people],
                    "outcome": label and f"Settled as {label}, by {_SETTLERS[is_owners]}.",
                }
                for question, people, label, is_owners in found
            ],
        }
