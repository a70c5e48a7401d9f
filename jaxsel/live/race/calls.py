"""Calling a user's function for some outputs, and storing each result the moment it arrives."""

import threading
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent import futures
from typing import Any, NamedTuple, Self, SupportsFloat

from jaxsel.core.answer import Answer, Event, spelt
from jaxsel.errors import InputError
from jaxsel.live.answers.intake import find
from jaxsel.live.history.file import SelectionFile
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.history.store import Store

Evaluate = Callable[[Any, Any], Any]

_HOPELESS = 10  # failures without any grade, of the function or of one model
_FEW_ITEMS, _MANY_FAILURES = 3, 50  # all models may fail on one bad item, but not for long
_OUTAGE = 25  # failures in a row, of a model that had grades before
_LONGEST_REASON = 300


class Call(NamedTuple):
    """An output to grade. It goes by names, since `add` and `drop` renumber the cells."""

    output_id: str
    item: str
    model: str

    @classmethod
    def of(cls, stored: Store, cell: int) -> Self:
        item, model = stored.names(cell)
        return cls(stored.item(cell)[0], item, model)

    def open_cell(self, stored: Store, ledger: Ledger) -> int | None:
        """None if the output has been dropped, or someone else has graded it."""
        cell = find(self.output_id, stored, ledger)
        return None if cell is None or ledger.answers.get(cell, Answer()).label else cell


class Calls:
    """A context in which outputs are evaluated. Leaving it waits for the calls that have begun.

    Args:
        evaluate: The user's function.
        models: By name, what it gets as a model.
        items: By name, what it gets as an item.
        file: The selection's file.
        workers: With one, the function runs in the caller's own thread.
        graded: The names of the models that have a grade already.
        on_result: It is called once a result is stored.
    """

    def __init__(
        self,
        evaluate: Evaluate,
        models: Mapping[str, Any],
        items: Mapping[str, Any],
        file: SelectionFile,
        workers: int,
        graded: set[str],
        on_result: Callable[[], None],
    ) -> None:
        with file.open() as (_, ledger):
            self._settings = ledger.settings
        self._evaluate, self._models, self._items, self._file = evaluate, models, items, file
        self._workers, self._graded, self._on_result = workers, graded, on_result
        self._threads, self._lock = futures.ThreadPoolExecutor(workers), threading.Lock()
        self._failures, self._failed_items = Counter[str](), set[str]()  # in a row, by model
        self.running: set[futures.Future] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._threads.shutdown(cancel_futures=True)

    def start(self, call: Call) -> bool:
        """Returns once a worker is free again, and says whether the call was still needed."""
        with self._file.open() as (stored, ledger):
            if call.open_cell(stored, ledger) is None:
                return False
        if call.model not in self._models or call.item not in self._items:
            raise InputError(
                f"{self._file.path} was added to during the race, which cannot evaluate "
                f"{call.model!r} on {call.item!r}. All results are stored. Run it again with all "
                "of the file's models and items."
            )
        if self._workers == 1:
            self._call(call)
        else:
            self.running.add(self._threads.submit(self._call, call))
            self.wait(until=self._workers - 1)
        return True

    def wait(self, until: int = 0) -> None:
        """Waits until no more than so many calls are running."""
        while len(self.running) > until:
            done, self.running = futures.wait(self.running, return_when=futures.FIRST_COMPLETED)
            for call in done:
                call.result()

    def _call(self, call: Call) -> None:
        model, item, cause = call.model, call.item, None
        try:
            grade = self._checked(self._evaluate(self._models[model], self._items[item]))
            event: Event = {"kind": "label", "label": spelt(grade)}
        except Exception as error:
            kind = "" if isinstance(error, _NoGradeError) else f"{type(error).__name__}: "
            reason = f"{kind}{error}"[:_LONGEST_REASON].encode(errors="backslashreplace").decode()
            event, cause = {"kind": "skip", "reason": reason}, error
        with self._lock:
            with self._file.open(writing=True) as (stored, ledger):
                if (cell := call.open_cell(stored, ledger)) is not None:
                    stored.append([event | {"item": cell, "from": "race"}])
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
