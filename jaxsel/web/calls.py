"""What the page can ask for. Each public method is a call, from JSON arguments to a JSON reply."""

from typing import Any

from jaxsel.errors import InputError
from jaxsel.formats.exchange.batches import Question
from jaxsel.report.selection import terms
from jaxsel.web import overview
from jaxsel.web.address import fingerprint
from jaxsel.web.items import Items
from jaxsel.web.worker import Worker

Reply = dict[str, Any]
_PATIENCE_SECONDS = 1.0
_DISPUTES_SHOWN = 10


class Calls:
    def __init__(self, worker: Worker, items: Items, instructions: str | None) -> None:
        self._worker, self._queue, self._selection = worker, worker.queue, worker.selection
        self._items, self._instructions = items, instructions

    def about(self) -> Reply:
        settings = self._selection.settings
        return {
            "selection": fingerprint(self._selection.path),
            "title": settings.title or self._selection.path.stem,
            "instructions": self._instructions or settings.description,
        }

    def pulse(self, by: str) -> Reply:
        status = self._worker.status
        news = overview.for_labeller(status, by, self._queue.queued(by)) if status else {}
        return news | {"problem": self._worker.problem}

    def take(self, by: str, wait: bool = False) -> Reply:
        return self._screen(self._worker.take(by, _PATIENCE_SECONDS if wait else 0))

    def answer(self, ticket: str, by: str, label: str | None, outliers: bool = False) -> Reply:
        """The reply acknowledges the answer, and brings the next item."""
        receipt = self._queue.answer(ticket, by, label, outliers=outliers)
        if receipt.queried:
            return {"queried": True}
        if receipt.conflicting or receipt.outdated:
            return self.take(by) | {"note": "An earlier answer to that item stands."}
        if receipt.passed_over:
            return self.take(by) | {"note": "That item has left the pool."}
        return self.take(by)

    def undo(self, by: str) -> Reply:
        if not (question := self._queue.undo(by)):
            raise InputError("There is nothing to undo.")
        return self._screen(self._worker.hand(by, question))

    def overview(self) -> Reply:
        if not (status := self._worker.status):
            return {}
        found = self._queue.disputes() if status.disputed else []
        shown = [
            {"question": self._items.shown(question), "answers": overview.dispute(answers)}
            for question, answers in found[:_DISPUTES_SHOWN]
        ]
        heading = f"{terms.count(len(found), 'dispute')} to settle"
        is_simulated = self._selection.settings.source == "simulated"
        others = {
            "simulated": "Simulated data" if is_simulated else None,
            "disputes": {"heading": heading, "shown": shown, "classes": self._selection.classes},
            "caveat": terms.words(status).caveat,
        }
        return {"overview": overview.describe(status) | others}

    def confirm(self, model: str) -> Reply:
        self._selection.confirm(model)
        return self._done(f"The next items test {model}.")

    def measure(self) -> Reply:
        queued = self._queue.queue_sample(overview.SAMPLE)
        return self._done(f"Queued {terms.count(queued, 'item')} for the labellers.")

    def review(self) -> Reply:
        queued = self._queue.queue_reviews(overview.REVIEWS)
        if not queued:
            return self._done("No answer needs a review.")
        return self._done(f"Queued {terms.count(queued, 'item')}, each for another person.")

    def settle(self, item: str, label: str, outliers: bool = False) -> Reply:
        if self._selection.tell({item: label}, replace=True, outliers=outliers).queried:
            return {"queried": True}
        return self._done(f"Settled as {label}.")

    def _done(self, outcome: str) -> Reply:
        self._worker.renew_status()
        return {"outcome": outcome}

    def _screen(self, question: Question | None) -> Reply:
        return {
            "question": self._items.shown(question) if question else None,
            # With each item, since `jaxsel add` can bring new classes.
            "form": {"classes": self._selection.classes, "scale": self._selection.scale},
            "is_exhausted": self._worker.is_exhausted,
        }
