"""Calling a user's function for some cells, and storing each result the moment it arrives."""

import threading
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent import futures
from pathlib import Path
from typing import Any, Self, SupportsFloat

from jaxsel.errors import InputError
from jaxsel.live import store
from jaxsel.live.ledger import grade_event

Evaluate = Callable[[Any, Any], Any]

_HOPELESS = 10  # failures without any grade, of the function or of one model
_FEW_ITEMS, _MANY_FAILURES = 3, 50  # all models may fail on one bad item, but not for long
_OUTAGE = 25  # failures in a row, of a model that had grades before
_LONGEST_REASON = 300


class Calls:
    """A context in which cells are evaluated. Leaving it waits for the calls that have begun.

    Args:
        evaluate: The user's function.
        models: By name, what it gets as a model.
        items: By name, what it gets as an item.
        path: The selection's file.
        workers: With one, the function runs in the caller's own thread.
        graded: The names of the models that have a grade already.
        on_result: It is called once a result is stored.
    """

    def __init__(
        self,
        evaluate: Evaluate,
        models: Mapping[str, Any],
        items: Mapping[str, Any],
        path: Path,
        workers: int,
        graded: set[str],
        on_result: Callable[[], None],
    ) -> None:
        with store.transaction(path) as stored:
            self._settings = stored.settings()
            self._item_ids = [stored.row(row)[0] for row in range(self._settings.num_items)]
        self._evaluate, self._models, self._items, self._path = evaluate, models, items, path
        self._workers, self._graded, self._on_result = workers, graded, on_result
        self._threads, self._lock = futures.ThreadPoolExecutor(workers), threading.Lock()
        self._failures, self._failed_items = Counter[str](), set[str]()  # in a row, by model
        self.running: set[futures.Future] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._threads.shutdown(cancel_futures=True)

    def start(self, cell: int) -> None:
        """Returns once a worker is free again."""
        if self._workers == 1:
            self._call(cell)
        else:
            self.running.add(self._threads.submit(self._call, cell))
            self.wait(until=self._workers - 1)

    def wait(self, until: int = 0) -> None:
        """Waits until no more than so many calls are running."""
        while len(self.running) > until:
            done, self.running = futures.wait(self.running, return_when=futures.FIRST_COMPLETED)
            for call in done:
                call.result()

    def _call(self, cell: int) -> None:
        row, column = divmod(cell, len(self._settings.models))
        model, item, cause = self._settings.models[column], self._item_ids[row], None
        try:
            grade = self._checked(self._evaluate(self._models[model], self._items[item]))
            event = grade_event(cell, grade, "race")
        except Exception as error:
            kind = "" if isinstance(error, _NoGradeError) else f"{type(error).__name__}: "
            reason = f"{kind}{error}"[:_LONGEST_REASON].encode(errors="backslashreplace").decode()
            event, cause = {"kind": "skip", "item": cell, "reason": reason, "from": "race"}, error
        with self._lock:
            with store.transaction(self._path, writing=True) as stored:
                stored.append([event])
            self._on_result()
            if cause is None:
                self._graded.add(model)
                del self._failures[model]
            elif trouble := self._trouble_after_failure(model, item):
                raise InputError(
                    f"{trouble} The last failure, of {model!r} on {item!r}: {event['reason']}\n"
                    "All results are stored. Mend the cause, and run it again with retry."
                ) from cause

    def _checked(self, result: Any) -> float:
        assert self._settings.scale
        low, high = self._settings.scale
        if isinstance(result, str) or not isinstance(result, SupportsFloat):
            raise _NoGradeError(f"it returned {result!r:.60}, which is no number")
        if not low <= (grade := float(result)) <= high:
            raise _NoGradeError(f"it returned {grade!r}, which is off the scale {low:g}:{high:g}")
        return grade

    def _trouble_after_failure(self, model: str, item: str) -> str | None:
        self._failures[model] += 1
        self._failed_items.add(item)
        total, own = self._failures.total(), self._failures[model]
        is_general = len(self._failed_items) >= _FEW_ITEMS or total >= _MANY_FAILURES
        if not self._graded and total >= _HOPELESS and is_general:
            return f"evaluate failed on all of its first {total} calls."
        if own >= (_OUTAGE if model in self._graded else _HOPELESS):
            return f"evaluate failed {own} times in a row for the model {model!r}."
        return None


class _NoGradeError(Exception):
    """The function returned, but no grade."""
