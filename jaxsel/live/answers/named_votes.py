"""Votes that name their models, as an arena's do, and perhaps no item of the pool."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from jaxsel.errors import InputError, unknown_name
from jaxsel.formats.exchange.answers import Entry
from jaxsel.formats.tables.table import caseless
from jaxsel.live.answers.conflicts import Names
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.history.store import Store

_LOPSIDED = 4  # standard errors from half of a model's votes on the left


def placed(
    stored: Store, ledger: Ledger, votes: Sequence[Entry], origin: str, pass_over: bool
) -> tuple[list[Entry], list[str]]:
    """Those that answer a query, and notes. The others are stored as a tally for the estimate."""
    if ledger.kind.outputs_shown != 2:
        raise InputError(f"{origin} holds votes between models. They need start --prefer.")
    names, people = ledger.settings.models, Names(ledger)
    numbers = {caseless(n): k for k, n in enumerate(names)} | {n: k for k, n in enumerate(names)}
    by_query, others, left_out = defaultdict[tuple[int, str], list[Entry]](list), [], 0
    for vote in votes:
        found = [numbers.get(name, numbers.get(caseless(name))) for name in vote.models]
        if None in found and not pass_over:
            error = unknown_name("model", vote.models[found.index(None)], names)
            raise InputError(f"{origin}, {vote.where}: {error} --pass-over leaves out such votes.")
        pair, row = [model for model in found if model is not None], stored.row_of(vote.item_id)
        known = vote._replace(models=tuple(names[k] for k in pair), by=people.of(vote.by))
        if len(set(pair if row is None else stored.firsts(row)[pair])) < 2:
            left_out += 1
        elif row is None:
            others.append(known)
        else:
            by_query[ledger.queries.number(row, stored.firsts(row)[pair]), known.by].append(known)

    answers = []
    for (query, _), repeats in by_query.items():
        # One repeat stands for the query. It is drawn by lot, as a table may be sorted by winner.
        query_id = stored.item(query)[0]
        drawn = min(range(len(repeats)), key=lambda n: _hash(f"{query_id} {n}"))
        answers.append(repeats.pop(drawn)._replace(item_id=query_id, models=()))
        others += repeats
    notes = [*_lopsided(votes, origin), *_tallied(stored, ledger, votes, others, origin)]
    if left_out:
        notes.append(f"Votes that are left out, as they are not between two outputs: {left_out:,}.")
    return answers, notes


def _tallied(
    stored: Store, ledger: Ledger, table: Sequence[Entry], votes: Sequence[Entry], origin: str
) -> Iterator[str]:
    """A table that is told again counts once, also if rows have been appended to it."""

    def digest(length: int) -> str:
        return _hash(repr([(v.item_id, v.models, v.labels, v.by) for v in table[:length]]))

    if not votes:
        return
    tally = Counter((*vote.models, vote.labels[0], vote.by) for vote in votes)
    extends = [known for length, known in ledger.tallies.tables if digest(length) == known]
    event = {"kind": "tally", "from": origin, "length": len(table), "digest": digest(len(table))}
    event |= {"extends": extends, "counts": sorted([*key, times] for key, times in tally.items())}
    is_own_export = Counter(key[:3] for key in tally.elements()) == ledger.tallies.counts
    tallies = ledger.tallies if is_own_export else ledger.tallies.after(event)
    if tallies != ledger.tallies:
        stored.append([event])
    yield (
        f"Votes of {origin} that name no item of the pool, or repeat a pair on one: "
        f"{len(votes):,}. They count in the estimate, and not in a confirmation. The selection had "
        f"{ledger.tallies.total:,} such votes, and now has {tallies.total:,}."
    )


def _lopsided(votes: Sequence[Entry], origin: str) -> Iterator[str]:
    left, right = (Counter(vote.models[side] for vote in votes) for side in (0, 1))
    for model, total in (left + right).items():
        if abs(left[model] - right[model]) > _LOPSIDED * math.sqrt(total):
            yield (
                f"The sides in {origin} are not random: {model!r} is on the left in "
                f"{left[model]:,} of its {total:,} votes. If voters favour a side, that misleads "
                "the estimate. A confirmation draws its own sides."
            )
            return


def _hash(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:16]
