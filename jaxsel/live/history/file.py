"""What a process keeps of a selection's file between calls, for all of its threads."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from jaxsel.core.answer import Event
from jaxsel.kinds.kind import OutlierCheck
from jaxsel.live.history import salvage, scoring, store
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.history.store import Store
from jaxsel.live.verdict import device

if TYPE_CHECKING:
    from jaxsel.live.verdict.analysis import Analysis


class SelectionFile:
    """It catches up with the file each time that it is opened, so the file stays the authority."""

    def __init__(self, path: Path, score: Callable | None = None) -> None:
        self.score = score  # a user's own, of an output and a reference
        self.path, self._lock, self._thinking = path, threading.RLock(), threading.RLock()
        with salvage.advising(path), store.transaction(path) as stored:
            self._forget(stored)

    def _forget(self, stored: Store) -> None:
        self._ledger, self._read = Ledger(stored.settings()), 0
        self._last: Event | None = None  # the latest event that was read
        self._analysis: Analysis | None = None
        self._basis: tuple = ()
        self._outliers: OutlierCheck | None = None

    @contextlib.contextmanager
    def open(self, writing: bool = False) -> Iterator[tuple[Store, Ledger]]:
        """The ledger holds what was stored before, and is only valid within the block."""
        with (
            self._lock,
            salvage.advising(self.path),
            store.transaction(self.path, writing) as stored,
        ):
            self._catch_up(stored)
            yield stored, self._ledger
            if writing and self._ledger.kind.answering.scored and self._catch_up(stored):
                stored.append(scoring.missing_scores(stored, self._ledger, self.score))

    def _catch_up(self, stored: Store) -> bool:
        """Returns whether any new event can change the verdict."""
        if not self._is_same_file(stored):
            self._forget(stored)
        events = stored.history(after=self._read)
        if self._read and any(event["kind"] == "change" for event in events):
            self._forget(stored)
            events = stored.history()
        revision = self._ledger.revision
        for event in events:
            self._ledger.add(event)
            self._read, self._last = self._read + 1, event
        return self._ledger.revision != revision

    def _is_same_file(self, stored: Store) -> bool:
        """Someone may have put another selection, or an older copy, in its place."""
        if stored.settings() != self._ledger.settings or stored.counts()[0] < self._read:
            return False
        return not self._read or stored.event(self._read) == self._last

    @contextlib.contextmanager
    def thinking(self) -> Iterator[tuple["Analysis", Ledger]]:
        """For slow work on a copy of the ledger, during which answers can be stored."""
        with self._thinking, device.on_cpu():
            yield self._analysis_and_ledger()

    def plan(self, make: Callable[["Analysis", Ledger], list[Event]]) -> list[Event]:
        """Works out what to ask for, and stores it. If others asked meanwhile, it starts again."""
        while True:
            with self.thinking() as (analysis, before):
                events = make(analysis, before)
                with self.open(writing=True) as (stored, ledger):
                    if ledger.plans == before.plans:
                        late = ledger.touched - before.touched
                        events = [e for e in events if e["kind"] != "ask" or e["item"] not in late]
                        stored.append(events)
                        return events

    def outliers(self, stored: Store) -> OutlierCheck | None:
        if self._outliers is None and (check := self._ledger.kind.answering.outliers):
            self._outliers = check(stored.collection(self._ledger.classes).predictions)
        return self._outliers

    def _analysis_and_ledger(self) -> tuple["Analysis", Ledger]:
        from jaxsel.live.verdict.analysis import Analysis  # JAX is slow to import

        with self.open() as (stored, current):
            ledger, analysis = current.copy(), self._analysis
            # Besides the pool, an analysis rests on these, which the history can change.
            basis = len(ledger.classes), len(ledger.judged), ledger.mean_costs(), ledger.tallies
            if analysis and basis == self._basis:
                return analysis, ledger
            collection = ledger.informed(stored.collection(ledger.classes))
            groups, slices = stored.groups(), stored.partition(ledger.settings.slice_by)
            items = stored.repeated_items()
        analysis = Analysis(collection, ledger.settings, groups, slices, items)
        with self._lock:
            if self._ledger is current:
                self._analysis, self._basis = analysis, basis
        return analysis, ledger
