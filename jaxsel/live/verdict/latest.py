"""A selection's status: the stored verdict if it is current, and otherwise a new one."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from jaxsel.core.status import Status
from jaxsel.live.history.file import Mirror
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.history.store import Store
from jaxsel.live.history.votes import people


@contextlib.contextmanager
def with_status(mirror: Mirror) -> Iterator[tuple[Store, Ledger, Status]]:
    """The file, and a ledger and a status that are both of its present pool."""
    with mirror.open() as (stored, ledger):
        if verdict := stored.verdict(ledger.revision):
            yield stored, ledger, _status(verdict, ledger, stored)
            return
    while True:
        with mirror.thinking() as (judge, before):
            verdict = dataclasses.asdict(judge.verdict(before))
        # On a full or read-only disk the verdict is worked out again next time.
        with contextlib.suppress(OSError), mirror.open(writing=True) as (stored, ledger):
            if ledger.has_pool_of(before) and not stored.verdict(ledger.revision):
                stored.put_verdict(before.revision, verdict)
        with mirror.open() as (stored, ledger):
            if ledger.has_pool_of(before):
                yield stored, before, _status(verdict, before, stored)
                return


def _status(verdict: Mapping[str, Any], ledger: Ledger, stored: Store) -> Status:
    settings = ledger.settings
    return Status.of(
        verdict,
        items=settings.num_items,
        tolerance=settings.tolerance,
        tolerance_items=settings.tolerance_items,
        wanted_confidence=settings.confidence,
        pending=len(ledger.out),
        awaited=len(ledger.awaited),
        candidate=ledger.candidate,
        skipped=len(ledger.having("skip")),
        disputed=[stored.item(item)[0] for item in ledger.having("dispute")],
        metric=settings.metric,
        outputs=settings.num_outputs,
        people=people(ledger.cases.values(), settings),
    )
