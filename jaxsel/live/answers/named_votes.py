"""Votes that name their models, as an arena's do, and perhaps no item of the pool."""

from collections import Counter
from collections.abc import Sequence

from jaxsel.errors import InputError, unknown_name
from jaxsel.formats.exchange.answers import Entry
from jaxsel.formats.tables.table import caseless
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.history.store import Store


def placed(
    stored: Store, ledger: Ledger, votes: Sequence[Entry], origin: str, pass_over: bool
) -> tuple[list[Entry], list[str]]:
    """Those that answer a query, and notes. The others are stored as a tally for the estimate."""
    if ledger.kind.outputs_shown != 2:
        raise InputError(f"{origin} holds votes between models. They need start --prefer.")
    names, firsts = ledger.settings.models, stored.collection(()).predictions
    numbers = {caseless(n): k for k, n in enumerate(names)} | {n: k for k, n in enumerate(names)}
    answers, tally, left_out = dict[tuple[int, str], Entry](), Counter[tuple[str, ...]](), 0
    for vote in votes:
        found = [numbers.get(name, numbers.get(caseless(name))) for name in vote.models]
        if None in found and not pass_over:
            error = unknown_name("model", vote.models[found.index(None)], names)
            raise InputError(f"{origin}, {vote.where}: {error} --pass-over leaves out such votes.")
        pair, row = [model for model in found if model is not None], stored.row_of(vote.item_id)
        if len(set(pair)) < 2 or (row is not None and len(set(firsts[row, pair])) < 2):
            left_out += 1
            continue
        query = None if row is None else ledger.queries.number(row, firsts[row, pair])
        if query is None or (query, vote.by) in answers:
            tally[names[pair[0]], names[pair[1]], vote.labels[0]] += 1
        else:
            answers[query, vote.by] = vote._replace(item_id=stored.item(query)[0], models=())
    notes = []
    if left_out:
        notes.append(f"Left out, as they are not between two of the outputs: {left_out:,} votes.")
    if tally:
        counts = sorted([*key, count] for key, count in tally.items())
        if counts not in ledger.tallies.by_file.values():
            stored.append([{"kind": "tally", "from": origin, "counts": counts}])
        notes.append(
            f"{tally.total():,} votes of {origin} name no item of the pool, or repeat a pair on "
            "one. They count in the estimate, in the place of any earlier ones from a file of that "
            "name, and not in a confirmation."
        )
    return list(answers.values()), notes
