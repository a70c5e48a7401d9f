"""What a process keeps of a selection's file between calls, for all of its threads."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from jaxsel.kinds.numbers.outliers import Slips
from jaxsel.live.history import salvage, store
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.history.store import Event, Store
from jaxsel.live.verdict import device

if TYPE_CHECKING:
    from jaxsel.live.verdict.analysis import Judge


class Mirror:
    """It catches up with the file each time that it is opened, so the file stays the authority."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock, self._thinking = path, threading.RLock(), threading.RLock()
        with salvage.advising(path), store.transaction(path) as stored:
            self._forget(stored)

    def _forget(self, stored: Store) -> None:
        self._ledger, self._read = Ledger(stored.settings()), 0
        self._last: Event | None = None  # the latest event that was read
        self._judge: Judge | None = None
        self._slips: Slips | None = None

    @contextlib.contextmanager
    def open(self, writing: bool = False) -> Iterator[tuple[Store, Ledger]]:
        """The ledger holds what was stored before, and is only valid within the block."""
        with (
            self._lock,
            salvage.advising(self.path),
            store.transaction(self.path, writing) as stored,
        ):
            if not self._is_same_file(stored):
                self._forget(stored)
            events = stored.history(after=self._read)
            if self._read and any(event["kind"] == "change" for event in events):
                self._forget(stored)
                events = stored.history()
            for event in events:
                self._ledger.add(event)
                self._read, self._last = self._read + 1, event
            yield stored, self._ledger

    def _is_same_file(self, stored: Store) -> bool:
        """Someone may have put another selection, or an older copy, in its place."""
        if stored.settings() != self._ledger.settings or stored.counts()[0] < self._read:
            return False
        return not self._read or stored.event(self._read) == self._last

    @contextlib.contextmanager
    def thinking(self) -> Iterator[tuple["Judge", Ledger]]:
        """For slow work on a copy of the ledger, during which answers can be stored."""
        with self._thinking, device.on_cpu():
            yield self._judge_and_ledger()

    def plan(self, make: Callable[["Judge", Ledger], list[Event]]) -> list[Event]:
        """Works out what to ask for, and stores it. If others asked meanwhile, it starts again."""
        while True:
            with self.thinking() as (judge, before):
                events = make(judge, before)
                with self.open(writing=True) as (stored, ledger):
                    if ledger.plans == before.plans:
                        late = ledger.touched - before.touched
                        events = [e for e in events if e["kind"] != "ask" or e["item"] not in late]
                        stored.append(events)
                        return events

    def slips(self, stored: Store) -> Slips | None:
        """In regression, what tells a slip of units."""
        settings = stored.settings()
        if self._slips is None and not (settings.classes or settings.scale):
            self._slips = Slips(stored.collection(()).predictions)
        return self._slips

    def _judge_and_ledger(self) -> tuple["Judge", Ledger]:
        from jaxsel.live.grading import GradeJudge  # JAX is slow to import
        from jaxsel.live.verdict.analysis import Judge

        with self.open() as (stored, current):
            ledger, judge = current.copy(), self._judge
            if judge and judge.num_classes == len(ledger.classes):
                return judge, ledger
            collection = stored.collection(ledger.classes)
        judge = (GradeJudge if collection.is_graded else Judge)(collection, ledger.settings)
        with self._lock:
            if self._ledger is current:
                self._judge = judge
        return judge, ledger
