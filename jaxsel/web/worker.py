"""The slow work, in one thread: picking items ahead of the labellers, and renewing the verdict."""

import collections
import logging
import math
import statistics
import threading
import time
from collections.abc import Iterable
from typing import Self

from jaxsel.core.status import Status
from jaxsel.errors import InputError
from jaxsel.formats.exchange.batches import Question
from jaxsel.formats.tables.table import caseless
from jaxsel.live.answers.queue import WorkQueue
from jaxsel.live.selection import Selection

_IDLE_SECONDS = 1.0  # how soon the commands' changes are noticed
_ACTIVE_SECONDS = 120.0  # after which a silent labeller no longer counts
_FIRST_PACE = 3.0  # seconds for an answer, until a person has given one
_PREDICTIONS_A_SECOND = 8e6  # how fast a round goes, until some were timed
_MOST_AHEAD = 20  # for each labeller


def stock_for(paces: Iterable[float], round_seconds: float) -> int:
    """How many items to keep ahead of labellers who each take so many seconds for an answer.

    An item in stock is picked without the answers before it, so fewer is better. But the stock
    must cover two rounds: the one under way, and the one that replaces what was taken meanwhile.
    """
    ahead = [min(2 * round_seconds / pace, _MOST_AHEAD) for pace in paces]
    return max(len(ahead), math.ceil(sum(ahead)))


class _Labeller:
    def __init__(self) -> None:
        self.seen = time.monotonic()
        self.ticket: str | None = None  # of the item on their screen
        # From getting an item to answering it, so that waiting never passes for a slow pace.
        self.paces = collections.deque([_FIRST_PACE], maxlen=3)


class Worker:
    """Works while it is entered as a context. Any thread may call its methods.

    Attributes:
        status: The latest status, or None until the first is known.
        revision: That of the history, when that status was begun.
        problem: Why the latest round failed, if it did.
    """

    def __init__(self, selection: Selection, queue: WorkQueue) -> None:
        self.selection, self.queue = selection, queue
        self.status: Status | None = None
        self.problem: str | None = None
        self.revision = -1
        self._labellers: dict[str, _Labeller] = {}
        size = selection.settings.num_items * len(selection.settings.models)
        self._rounds = collections.deque([size / _PREDICTIONS_A_SECOND], maxlen=5)  # in seconds
        self._exhausted_at: Status | None = None  # the status at which nothing was left to ask
        self._is_wanted, self._is_stopped = threading.Event(), threading.Event()
        self._restocked, self._renewing = threading.Condition(), threading.Lock()
        self._thread = threading.Thread(target=self._work)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_stopped.set()
        self._is_wanted.set()
        self._thread.join()

    @property
    def is_exhausted(self) -> bool:
        return self._exhausted_at is not None and self._exhausted_at == self.status

    def take(self, by: str, patience: float = 0) -> Question | None:
        """The person's item. If the stock has none, it waits so many seconds for the next."""
        question = self.hand(by, self.queue.take(by))
        if question is None and patience:
            with self._restocked:
                question = self._restocked.wait_for(lambda: self.queue.take(by), patience)
            self.hand(by, question)
        return question

    def hand(self, by: str, question: Question | None) -> Question | None:
        """Notes what the person now has on their screen."""
        labeller, now = self._labellers.setdefault(caseless(by), _Labeller()), time.monotonic()
        ticket = question.ticket if question else None
        if labeller.ticket not in (None, ticket):
            labeller.paces.append(max(now - labeller.seen, 0.01))
        labeller.seen, labeller.ticket = now, ticket
        self._is_wanted.set()
        return question

    def renew_status(self) -> Status:
        with self._renewing:  # or an older status could replace a newer one
            with self.selection._file.open() as (_, ledger):
                revision = ledger.revision
            self.status, self.revision = self.selection.status(), revision
            return self.status

    def _work(self) -> None:
        while not self._is_stopped.is_set():
            self._is_wanted.clear()
            try:
                self._round()
                self.problem = None
            except Exception as error:  # The page says so, and the next round tries again.
                problem = f"No new items can be picked: {error}"
                if problem != self.problem:
                    is_bug = not isinstance(error, InputError | OSError)
                    logging.getLogger(__name__).error(problem, exc_info=is_bug)
                self.problem = problem
            self._is_wanted.wait(_IDLE_SECONDS)

    def _round(self) -> None:
        self.queue.bring_up_disputes()
        started, lacking = time.monotonic(), self._wanted() - self.queue.spare()
        is_picking = lacking > 0 and not self.is_exhausted
        added = self.queue.restock(lacking) if is_picking else 0
        with self._restocked:
            self._restocked.notify_all()
        status = self.renew_status()
        if is_picking:
            self._exhausted_at = None if added else status
            self._rounds.append(time.monotonic() - started)

    def _wanted(self) -> int:
        since = time.monotonic() - _ACTIVE_SECONDS
        active = [one for one in list(self._labellers.values()) if one.seen > since]
        active = active or [_Labeller()]  # whoever comes first
        paces = [statistics.median_low(one.paces) for one in active]
        waiting = sum(one.ticket is None for one in active)
        # The median leaves out the rounds that compile.
        return waiting + stock_for(paces, statistics.median_low(self._rounds))
