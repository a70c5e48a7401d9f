"""Keeping a user's function busy, and storing each result before its worker gets another call."""

import dataclasses
import functools
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Self

from jaxsel.core.answer import Answer, Event, spelt
from jaxsel.errors import InputError, first_few
from jaxsel.live.answers import requests
from jaxsel.live.answers.intake import find
from jaxsel.live.history.file import SelectionFile
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.history.store import Store
from jaxsel.live.race.caller import Caller, NotCalledError
from jaxsel.live.race.outcomes import Checked, Failures
from jaxsel.live.race.workers import Done, Workers

_GRACE_SECONDS = 10  # for the calls in flight, once the race is interrupted


class Call(NamedTuple):
    """A query. It has names too, since `add` and `drop` renumber the queries."""

    query: int
    changes: int  # of the pool, when it had that number
    query_id: str
    item: str
    models: tuple[str, ...]

    @classmethod
    def of(cls, stored: Store, ledger: Ledger, query: int) -> Self:
        row_id, *models = stored.names(query)
        item = ledger.settings.reading.item_of(row_id)
        return cls(query, ledger.changes, stored.item(query)[0], item, tuple(models))

    def number(self, stored: Store, ledger: Ledger) -> int | None:
        is_same_pool = ledger.changes == self.changes
        return self.query if is_same_pool else find(self.query_id, stored, ledger)


class Task(NamedTuple):
    """A function, and what becomes of its results."""

    name: str
    function: Callable
    event: Callable[[Checked, int, Ledger], Event | None]  # from the result of a query
    costs: Mapping[str, float]  # by model, of a call that returns none

    @property
    def gives_answers(self) -> bool:
        return self.event is as_answer

    def open_query(self, call: Call, stored: Store, ledger: Ledger) -> int | None:
        """None if it has been dropped, or someone else has given the answer that is wanted."""
        query = call.number(stored, ledger)
        is_answered = query is not None and ledger.answers.get(query, Answer()).label
        return None if is_answered and self.gives_answers else query


def as_answer(result: Checked, query: int, ledger: Ledger) -> Event:
    event: Event = {"kind": "skip", "reason": result.reason}
    words = ledger.kind.answering.by_number
    if result.grade is not None:
        event = {"kind": "label", "label": words.get(result.grade) or spelt(result.grade)}
    output = {} if result.output is None else {"output": result.output}
    return event | output | {"item": query, "from": "race"}


def as_judgement(result: Checked, query: int, ledger: Ledger) -> Event | None:
    """One score serves all repeats of an item, which follow its first."""
    repeats = (query + n * ledger.queries.per_item for n in range(ledger.settings.repeats))
    scores = [(repeat, result.grade) for repeat in repeats]
    return None if result.grade is None else {"kind": "judge", "scores": scores}


class Result(NamedTuple):
    call: Call
    checked: Checked | None  # None if the call was never made


@dataclasses.dataclass
class Calls:
    """A context for all calls of one race. Leaving it waits a little for those in flight."""

    file: SelectionFile
    models: Mapping[str, Any]  # by name, what a function gets
    items: Mapping[str, Any]
    caller: Caller
    workers: int  # with one, a function runs in the caller's own thread
    spend: float | None
    on_results: Callable[[int], None]  # it hears how many were stored

    def __post_init__(self) -> None:
        with self.file.open() as (_, ledger):
            low, high = ledger.settings.scale or (0, 1)
            self._scale, self._spent = (low, high), ledger.spent or 0.0
            self._choices = list(ledger.kind.answering.by_number)
        self._workers, self._purse = Workers(self.workers > 1), threading.Lock()
        self._waiting, self._arrived = deque[Call](), list[Done]()
        self._late_costs = deque[float]()  # of calls that ended after their timeout
        self._running = self._made = 0
        self._is_planning = self._has_news = False
        self.failed: list[Checked] = []
        self._pay(0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.caller.closed.set()
        deadline = time.monotonic() + _GRACE_SECONDS
        try:
            self._store()
            while self._workers.busy and (left := deadline - time.monotonic()) > 0:
                self._workers.collect(self._arrived, timeout=left)
                self._store()
            self._cancel_waiting()
        finally:
            self.caller.cancel_awaited()
            self._workers.close()

    @property
    def is_out_of_money(self) -> bool:
        return self.caller.closed.is_set()

    def run(
        self,
        task: Task,
        failures: Failures,
        first: Iterable[Call],
        plan: Callable[[int], list[Call] | None] = lambda room: [],
        limit: float = math.inf,
    ) -> int:
        """Makes the first calls and then the planned ones, and returns how many it made.

        `plan` gives up to so many more, or None if the answers suffice. It thinks while calls are
        in flight, and is asked again whenever their results may have changed its mind.
        """
        self._task, self._failures, self._made = task, failures, 0
        self._waiting.extend(first)
        self._is_planning, self._has_news = False, True
        while True:
            self._start_calls(limit)
            room = limit - self._made - self._running - len(self._waiting)
            is_low = len(self._waiting) + (self._running if self.workers == 1 else 0) < self.workers
            is_due = is_low and room > 0 and self._has_news and not self.is_out_of_money
            if is_due and not self._is_planning:
                self._is_planning, self._has_news = True, False
                self._workers.start(functools.partial(plan, int(min(room, 2**31))))
            if not self._workers.busy:
                self._cancel_waiting()
                return self._made
            self._workers.collect(self._arrived)
            if error := self._store():
                raise error

    def _start_calls(self, limit: float) -> None:
        most = min(self.workers, limit - self._made)
        while self._waiting and self._running < most and not self.is_out_of_money:
            call = self._waiting.popleft()
            if not self.models.keys() >= set(call.models) or call.item not in self.items:
                raise InputError(
                    f"{self.file.path} was added to during the race, which cannot evaluate "
                    f"{first_few(call.models)} on {call.item!r}. All results are stored. Run it "
                    "again with all of the file's models and items."
                )
            self._running += 1
            self._workers.start(functools.partial(self._call, self._task, call))

    def _call(self, task: Task, call: Call) -> Result:
        arguments = [*(self.models[model] for model in call.models), self.items[call.item]]
        usual_cost = sum(task.costs[model] for model in call.models) if task.costs else None

        def pay_late(returned: Any) -> None:
            if cost := Checked.of(returned, self._scale, self._choices, usual_cost).cost:
                self._late_costs.append(cost)
                self._pay(cost)

        try:
            returned = self.caller.call(task.function, arguments, pay_late)
            checked = Checked.of(returned, self._scale, self._choices, usual_cost)
        except NotCalledError:
            return Result(call, None)
        except Exception as error:
            checked = Checked.failed(error, None if isinstance(error, TimeoutError) else usual_cost)
        self._pay(checked.cost or 0)
        return Result(call, checked)

    def _pay(self, cost: float) -> None:
        with self._purse:
            self._spent += cost
            if self.spend is not None and self._spent >= self.spend * (1 - 1e-12):
                self.caller.closed.set()

    def _store(self) -> BaseException | None:
        """Stores all that has arrived in one step, and returns any reason to end the race."""
        results = [done.result for done in self._arrived if isinstance(done.result, Result)]
        made = [(call, checked) for call, checked in results if checked]
        late = [self._late_costs.popleft() for _ in range(len(self._late_costs))]
        if made or late:
            with self.file.open(writing=True) as (stored, ledger):
                stored.append({"kind": "spend", "cost": cost} for cost in late)
                events = (self._event(checked, call, stored, ledger) for call, checked in made)
                stored.append(filter(None, events))
                self._pass_over_needless(stored, ledger)
        arrived, self._arrived = self._arrived, []
        self._running, self._made = self._running - len(results), self._made + len(made)
        self._waiting.extend(call for call, checked in results if not checked)
        self.on_results(len(made))
        for result, error in arrived:
            if not (error or isinstance(result, Result)):
                self._follow(result)
        self._has_news = bool(made) or self._has_news
        errors = [done.error for done in arrived] + [self._trouble(*each) for each in made]
        return next(filter(None, errors), None)

    def _pass_over_needless(self, stored: Store, ledger: Ledger) -> None:
        """Among the calls that are next in line."""
        needed: list[Call] = []
        while self._waiting and len(needed) < self.workers:
            if self._task.open_query(call := self._waiting.popleft(), stored, ledger) is not None:
                needed.append(call)
        self._waiting.extendleft(reversed(needed))

    def _follow(self, planned: list[Call] | None) -> None:
        self._is_planning = False
        if planned is None:
            self._cancel_waiting()
        elif planned:
            self._waiting.extend(planned)
            self._has_news = True

    def _event(self, checked: Checked, call: Call, stored: Store, ledger: Ledger) -> Event | None:
        query = self._task.open_query(call, stored, ledger)
        event = None if query is None else self._task.event(checked, query, ledger)
        if checked.cost is None:
            return event
        return (event or {"kind": "spend"}) | {"cost": checked.cost}

    def _trouble(self, call: Call, checked: Checked) -> InputError | None:
        has_grade, name = checked.grade is not None, self._task.name
        self.failed += [] if has_grade else [checked]
        needs_cost = self.spend is not None and self._task.gives_answers
        if has_grade and needs_cost and checked.cost is None:
            return InputError(
                f"spend needs to know what a call costs. Let {name} return "
                "jaxsel.Outcome(grade, cost=...), or give costs. All results are stored."
            )
        if not (trouble := self._failures.trouble(call.models, call.item, has_grade)):
            return None
        error = InputError(
            f"{trouble} The last failure, of {first_few(call.models)} on {call.item!r}: "
            f"{checked.reason}\nAll results are stored. Mend the cause, and run again with retry."
        )
        error.__cause__ = checked.error
        return error

    def _cancel_waiting(self) -> None:
        if self._waiting:
            with self.file.open(writing=True) as (stored, ledger):
                queries = (self._task.open_query(call, stored, ledger) for call in self._waiting)
                stored.append(requests.cancelled(ledger, queries))
            self._waiting.clear()
