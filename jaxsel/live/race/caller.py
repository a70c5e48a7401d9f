"""One call of a user's function, plain or async, with a rate limit, a timeout and retries."""

import asyncio
import functools
import inspect
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent import futures
from typing import Any

import tenacity

_ATTEMPTS = 8
_BACK_OFF = tenacity.wait_random_exponential(multiplier=0.5, max=30)

OnLate = Callable[[Any], object]
"""Hears what a plain function returned after its timeout. That is no grade, but it was paid for."""


class NotCalledError(Exception):
    """The race ended while this call was waiting for its turn."""


class Caller:
    """Any number of threads may use it at once.

    Args:
        per_minute: The most attempts in a minute. They are spaced evenly.
        timeout: The seconds after which an attempt raises TimeoutError.
        retry_on: The errors after which another attempt is made.
    """

    def __init__(
        self, per_minute: float | None, timeout: float | None, retry_on: tuple[type, ...]
    ) -> None:
        self._spacing, self._timeout = 60 / per_minute if per_minute else 0, timeout
        self._retry_on, self._turn, self._next_start = retry_on, threading.Lock(), 0.0
        self._awaited: set[futures.Future] = set()
        self.closed = threading.Event()
        """Once it is set, no attempt begins."""

    def call(self, function: Callable, arguments: Sequence[Any], on_late: OnLate) -> Any:
        attempts = tenacity.Retrying(
            retry=tenacity.retry_if_exception(self._deserves_retry),
            stop=tenacity.stop_after_attempt(_ATTEMPTS),
            wait=_BACK_OFF,
            sleep=self._sleep,
            reraise=True,
        )
        return attempts(self._attempt, functools.partial(function, *arguments), on_late)

    def cancel_awaited(self) -> None:
        for future in self._awaited.copy():
            future.cancel()

    def _deserves_retry(self, error: BaseException) -> bool:
        return isinstance(error, self._retry_on) and not isinstance(error, NotCalledError)

    def _sleep(self, seconds: float) -> None:
        if self.closed.wait(max(seconds, 0)):
            raise NotCalledError

    def _attempt(self, call: Callable[[], Any], on_late: OnLate) -> Any:
        with self._turn:
            self._sleep(self._next_start - time.monotonic())
            self._next_start = time.monotonic() + self._spacing
        is_plain = self._timeout and not inspect.iscoroutinefunction(call)
        result = self._in_time(_in_own_thread(call), on_late) if is_plain else call()
        if not inspect.isawaitable(result):
            return result
        return self._in_time(asyncio.run_coroutine_threadsafe(_settled(result), _loop()), on_late)

    def _in_time(self, future: futures.Future, on_late: OnLate) -> Any:
        """The future holds a result and an error, of which one is None."""
        self._awaited.add(future)
        try:
            result, error = future.result(self._timeout)
        except TimeoutError:
            future.add_done_callback(lambda late: late.cancelled() or on_late(late.result()[0]))
            raise TimeoutError(f"no answer within {self._timeout:g} s") from None
        finally:
            future.cancel()
            self._awaited.discard(future)
        if error is not None:
            raise error
        return result


def _in_own_thread(call: Callable[[], Any]) -> futures.Future:
    """Python cannot end a thread, so one that takes too long is left behind."""
    future = futures.Future[Any]()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result((call(), None))
        except BaseException as error:
            future.set_result((None, error))

    threading.Thread(target=run, daemon=True).start()
    return future


async def _settled(awaitable: Awaitable) -> tuple[Any, BaseException | None]:
    try:
        return await awaitable, None
    except (Exception, KeyboardInterrupt, SystemExit) as error:  # which would end the loop
        return None, error


_LOOP_LOCK = threading.Lock()


def _loop() -> asyncio.AbstractEventLoop:
    with _LOOP_LOCK:
        return _started_loop()


@functools.cache
def _started_loop() -> asyncio.AbstractEventLoop:
    """One for all races, since a client's connections belong to the loop that opened them.

    It has its own thread, because a notebook's loop is busy with the cell that runs the race.
    """
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
