"""A selection's status: the stored verdict if it is current, and otherwise a new one."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from jaxsel.core.status import Status
from jaxsel.live.history.file import SelectionFile
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.history.people import people
from jaxsel.live.history.store import Store

# A verdict that can stop is stored without this key until someone asks for the count.
_FRAGILITY = "labels_to_overturn"


@contextlib.contextmanager
def with_status(
    file: SelectionFile, counts_overturn: bool = True
) -> Iterator[tuple[Store, Ledger, Status]]:
    """The file, and a ledger and a status that are both of its present pool."""
    with file.open() as (stored, ledger):
        verdict = stored.verdict(ledger.revision)
        if verdict and (_FRAGILITY in verdict or not counts_overturn):
            yield stored, ledger, _status(verdict, ledger, stored)
            return
    while True:
        with file.thinking() as (analysis, before):
            found = analysis.verdict(before)
            verdict = dataclasses.asdict(found)
            if found.can_stop and counts_overturn:
                verdict[_FRAGILITY] = analysis.labels_to_overturn(before, found)
            elif found.can_stop:
                del verdict[_FRAGILITY]
        # On a full or read-only disk the verdict is worked out again next time.
        with contextlib.suppress(OSError), file.open(writing=True) as (stored, ledger):
            is_newest = ledger.revision == before.revision or not stored.verdict(ledger.revision)
            if ledger.has_pool_of(before) and is_newest:
                stored.put_verdict(before.revision, verdict)
        with file.open() as (stored, ledger):
            if ledger.has_pool_of(before):
                yield stored, before, _status(verdict, before, stored)
                return


def _status(verdict: Mapping[str, Any], ledger: Ledger, stored: Store) -> Status:
    settings = ledger.settings
    return Status.of(
        verdict,
        items=settings.num_items // settings.repeats,
        repeats=settings.repeats,
        spent=ledger.spent,
        drafted=sum(any(v.is_drafted for v in c.votes.values()) for c in ledger.cases.values()),
        tolerance=settings.tolerance,
        tolerance_items=settings.tolerance_items,
        wanted_confidence=settings.confidence,
        pending=sum(not ledger.is_check(item) for item in ledger.out),
        awaited=len(ledger.awaited),
        candidate=ledger.tested.candidate,
        against=ledger.tested.against,
        each_slice=ledger.tested.each_slice,
        scope=settings.scope,
        skipped=len(ledger.skipped),
        disputed=[stored.item(item)[0] for item in ledger.disputed],
        metric=settings.metric,
        outputs=settings.num_outputs,
        people=people(ledger.cases.values(), settings),
    )
