"""Threads that run jobs for one main thread, which alone stores what they return."""

import queue
import threading
from collections.abc import Callable
from typing import Any, NamedTuple


class Done(NamedTuple):
    result: Any = None
    error: BaseException | None = None


class Workers:
    """Unlike those of a ThreadPoolExecutor, a job that hangs does not keep the process alive.

    Args:
        is_threaded: If not, each job runs at once, in the thread that starts it.
    """

    def __init__(self, is_threaded: bool) -> None:
        self._is_threaded, self._threads = is_threaded, 0
        self._jobs = queue.SimpleQueue[Callable[[], Any] | None]()
        self._done = queue.SimpleQueue[Done]()
        self.busy = 0
        """The jobs that were started and have not been collected."""

    def start(self, job: Callable[[], Any]) -> None:
        if not self._is_threaded:
            self._done.put(Done(job()))
        else:
            self._jobs.put(job)
            if self._threads <= self.busy:
                self._threads += 1
                threading.Thread(target=self._work, daemon=True).start()
        self.busy += 1

    def collect(self, into: list[Done], timeout: float | None = None) -> None:
        """Waits for one job, and takes all that are done."""
        try:
            into.append(self._done.get(timeout=timeout))
            self.busy -= 1
            while True:
                into.append(self._done.get_nowait())
                self.busy -= 1
        except queue.Empty:
            pass

    def close(self) -> None:
        for _ in range(self._threads):
            self._jobs.put(None)

    def _work(self) -> None:
        while job := self._jobs.get():
            try:
                self._done.put(Done(job()))
            except BaseException as error:
                self._done.put(Done(error=error))
