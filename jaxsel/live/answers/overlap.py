"""Which answers a second person gives again, unannounced, so that careless work shows."""

import random
from collections import Counter, defaultdict

from jaxsel.live.history import people
from jaxsel.live.history.ledger import Ledger

USUAL_SHARE = 0.1
_FIRST_CHECKS = 2  # of someone new. They come early, and count toward the share
_UNDER_WAY = 3  # the most checks of someone in doubt whose outcome is not known yet


def next_check(ledger: Ledger, by: str, share: float) -> tuple[int, str] | None:
    """An item for this person to answer again, and whose answer that checks."""
    if not share or not ledger.on_page - ledger.set_aside - {by}:
        return None
    records = people.records(ledger.cases.values(), ledger.settings)
    own, (checks, out, unchecked) = records.get(by, people.Record()), _survey(ledger)
    given = sum(by in case.votes for case in ledger.cases.values() if case.checked not in ("", by))
    if own.is_flagged(len(records)) or given > (own.labels + own.skips) / 2:
        return None

    def owed(name: str) -> float:
        record = records[name]
        is_unclear = record.is_in_doubt and not record.is_flagged(len(records))
        if is_unclear and out[name] + record.undecided < _UNDER_WAY:
            return record.labels
        first = len(unchecked[name]) + checks[name]  # the items that they were the first to answer
        return max(share * first, min(first / 2, _FIRST_CHECKS)) - checks[name]

    name = max(sorted(unchecked.keys() - {by}), key=owed, default=None)
    if name is None or owed(name) < 1:
        return None
    return random.Random(f"{ledger.settings.seed} {ledger.revision}").choice(unchecked[name]), name


def _survey(ledger: Ledger) -> tuple[Counter[str], Counter[str], dict[str, list[int]]]:
    """By person: their checks, those that are out, and the items that they alone have labelled."""
    checks, out, unchecked = Counter[str](), Counter[str](), defaultdict[str, list[int]](list)
    for item, case in ledger.cases.items():
        if case.checked:
            checks[case.checked] += 1
            out[case.checked] += case.awaits_check
        elif case.heard == len(case.votes) == 1 and item in ledger.for_page and not case.review:
            ((name, vote),) = case.votes.items()
            unchecked[name] += [item] if vote.labels else []
    return checks, out, {name: items for name, items in unchecked.items() if items}
