"""`jaxsel serve` as a process, and a simulated crowd that labels while it is killed."""

import collections
import contextlib
import random
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, Self

import httpx

from jaxsel.formats.tables.files import write_delimited
from jaxsel.live.history import store
from jaxsel.live.selection import Selection

_JAXSEL = sys.executable, "-m", "jaxsel"
_PATIENCE_SECONDS = 120


class Server:
    """It finds jaxsel in the folder `tree`, if one is given."""

    def __init__(self, path: Path, *options: str | Path, tree: str | None = None) -> None:
        self._command, self._tree = [*_JAXSEL, "serve", path, "--no-browser", *options], tree

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        self._process = subprocess.Popen(
            self._command, stdout=subprocess.PIPE, text=True, cwd=self._tree
        )
        assert self._process.stdout
        self.url = self._process.stdout.readline().strip()

    @property
    def pid(self) -> int:
        return self._process.pid

    def kill(self) -> None:
        with self._process:
            self._process.kill()


class Audit(NamedTuple):
    acknowledged: int  # answers through the page
    told: int  # answers through `jaxsel tell`
    kills: int
    lost: int
    counted_twice: int
    shared: int  # items that two people were given


def restart(server: Server) -> None:
    server.kill()
    server.start()


def crowd(
    path: Path,
    truth: Mapping[str, str],
    people: int,
    each: int,
    kills: int,
    disturb: Callable[[Server], None] = restart,
) -> Audit:
    """Everyone gives `each` answers, and sends one again until it is acknowledged.

    The server is disturbed `kills` times meanwhile.
    """
    acknowledged, told = list[tuple[str, str]](), list[tuple[str, str]]()  # item and person
    selection, rng, killed = Selection(path), random.Random(0), 0

    def label(by: str, url: str) -> None:
        with httpx.Client(base_url=url, trust_env=False, timeout=30) as client:
            reply = _insist(client, "take", by=by)
            for _ in range(each):
                while not (question := reply["question"]):
                    reply = _insist(client, "take", by=by, wait=True)
                ticket, item = question["ticket"], question["id"]
                reply = _insist(client, "answer", ticket=ticket, by=by, label=truth[item])
                acknowledged.append((item, by))

    def tell() -> None:
        while not all(labeller.done() for labeller in labellers):
            items, batch = [q.item_id for q in selection.ask(5)], path.with_suffix(".csv")
            write_delimited(batch, [("item_id", "label"), *((i, truth[i]) for i in items)])
            subprocess.run([*_JAXSEL, "tell", path, batch], check=True, capture_output=True)
            told.extend((item, "") for item in items)

    with Server(path, "--overlap", "0") as server, ThreadPoolExecutor(people + 1) as threads:
        labellers = [threads.submit(label, f"person {n}", server.url) for n in range(people)]
        teller = threads.submit(tell)
        for moment in sorted(rng.sample(range(1, people * each), kills)):
            while len(acknowledged) < moment and not teller.done():
                time.sleep(0.002)
            disturb(server)
            killed += 1
        for job in (*labellers, teller):
            job.result()

    with store.transaction(path) as stored:
        events = [event for event in stored.history() if event["kind"] in ("label", "vote")]
        kept = collections.Counter((stored.item(e["item"])[0], e.get("by", "")) for e in events)
    given, labels = acknowledged + told, Selection(path).labels()
    return Audit(
        len(acknowledged),
        len(told),
        killed,
        lost=sum((item, by) not in kept or labels.get(item) != truth[item] for item, by in given),
        counted_twice=kept.total() - len(kept),
        shared=len(given) - len({item for item, _ in given}),
    )


def _insist(client: httpx.Client, call: str, **arguments: Any) -> dict[str, Any]:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(httpx.TransportError):
            reply = client.post(f"api/{call}", json=arguments)
            if reply.status_code != httpx.codes.SERVICE_UNAVAILABLE:
                return reply.raise_for_status().json()
        time.sleep(0.05)
    raise TimeoutError(f"the server never answered {call}")
