"""What a labeller's page asks for. Each public method is a call, from JSON to JSON."""

from typing import Any

from jaxsel.formats.exchange.batches import Question
from jaxsel.live.answers import backlog
from jaxsel.live.answers.conflicts import Names
from jaxsel.live.history.ledger import Ledger
from jaxsel.report.selection import terms, wording
from jaxsel.web.address import fingerprint
from jaxsel.web.items import Items
from jaxsel.web.worker import Worker

Reply = dict[str, Any]
_PATIENCE_SECONDS = 1.0
_ANSWERS_SHOWN = 10


class LabellerCalls:
    """No reply names a model, since that could sway an answer."""

    def __init__(self, worker: Worker, items: Items, instructions: str | None) -> None:
        self._worker, self._queue, self._selection = worker, worker.queue, worker.selection
        self._items, self._instructions = items, instructions

    def about(self) -> Reply:
        settings, words = self._selection.settings, self._selection._words
        return {
            "selection": fingerprint(self._selection.path),
            "title": settings.title or self._selection.path.stem,
            "instructions": self._instructions or settings.description,
            "action": words.action,
            "answers": f"{words.answer.title()}s",
        }

    def pulse(self, by: str) -> Reply:
        with self._selection._file.open() as (_, ledger):
            by = Names(ledger).of(by)
            tally, queued = _tally(ledger, by), backlog.count_for(ledger, by)
            noun = ledger.kind.words.answer
        status, enough = self._worker.status, None
        if status and wording.has_enough(status) and not queued:
            enough = f"There are enough {noun}s for a verdict. You can stop."
            if status.is_pool_too_small:
                enough = f"More {noun}s of these items would decide nothing. You can stop."
        return {"enough": enough, "tally": tally, "problem": self._worker.problem}

    def take(self, by: str, wait: bool = False) -> Reply:
        return self._screen(by, self._worker.take(by, _PATIENCE_SECONDS if wait else 0))

    def answer(
        self,
        ticket: str,
        by: str,
        label: str | None,
        outliers: bool = False,
        corrects: str = "",
        drafted: bool = False,
    ) -> Reply:
        """The reply acknowledges the answer, and brings the next item."""
        receipt = self._queue.answer(ticket, by, label, outliers, corrects, drafted)
        if receipt.queried:
            return {"queried": True}
        if receipt.conflicting or receipt.outdated:
            return self.take(by) | {"note": "An earlier answer to that item stands."}
        if receipt.passed_over:
            return self.take(by) | {"note": "That item has left the pool."}
        return self.take(by)

    def undo(self, by: str) -> Reply:
        return self._screen(by, self._worker.hand(by, self._queue.undo(by)))

    def history(self, by: str, first: int = 0) -> Reply:
        first = max(first, 0)
        given, total = self._queue.history(by, first, _ANSWERS_SHOWN)
        answers = [
            {
                "question": self._items.shown(question),
                "label": answer.label,
                "time": answer.time,
                "is_settled": is_settled,
            }
            for question, answer, is_settled in given
        ]
        with self._selection._file.open() as (_, ledger):
            form = form_of(ledger)
        return {"answers": answers, "total": total, "page_size": _ANSWERS_SHOWN, "form": form}

    def _screen(self, by: str, question: Question | None) -> Reply:
        with self._selection._file.open() as (_, ledger):
            by, idle = Names(ledger).of(by), "Picking the next item…"
            if self._worker.is_exhausted:
                idle = "Nothing is left for you to answer."
            if by in ledger.set_aside:
                idle = "The owner has set your answers aside, so you get no items."
            # The form comes with each item, since `jaxsel add` can bring new classes.
            about = {"form": form_of(ledger), "tally": _tally(ledger, by), "idle": idle}
        if not question:
            return about | {"question": None}
        return about | {
            "question": self._items.shown(question),
            "drafts": self._queue.drafts(question),
        }


def form_of(ledger: Ledger) -> Reply:
    return {
        "classes": ledger.classes,
        "scale": ledger.settings.scale,
        "is_text": bool(ledger.kind.answering.scored),
    }


def _tally(ledger: Ledger, by: str) -> str:
    own = [case.votes[by] for case in ledger.cases.values() if by in case.votes]
    skips = sum(not answer.labels for answer in own)
    skipped = f" and {terms.count(skips, 'skip')}" if skips else ""
    in_all = terms.count(len(ledger.labels), ledger.kind.words.answer)
    return f"{len(own) - skips:,}{skipped} by you, {in_all} in all"
