"""Scoring the texts that a transaction has brought, before it ends."""

import itertools
import math
from collections.abc import Callable, Iterator

from jaxsel import console
from jaxsel.core.answer import Event
from jaxsel.errors import InputError, naming
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.history.store import Store

_QUICK = 100  # texts, which need no progress bar


def missing_scores(stored: Store, ledger: Ledger, own: Callable | None) -> Iterator[Event]:
    """Also those of votes that do not stand today, as one may tomorrow."""
    scored, models = ledger.kind.answering.scored, ledger.settings.models
    assert scored
    lacking = [
        (item, text)
        for item, case in ledger.cases.items()
        for text in case.every_label
        if ledger.scores.lacks(item, text, len(models))
    ]
    if not lacking:
        return
    if own:
        _require_same_function(stored, ledger, own)
    with console.progress(len(lacking) > _QUICK) as bars:
        for item, text in console.counted(bars, "Scoring", lacking, len(lacking)):
            with naming(f"the item {stored.row(item)[0]!r}"):
                *amounts, size = scored(ledger.vocabulary, own, stored.outputs(item), text)
            by_name = dict(zip(models, amounts, strict=True))
            yield {"kind": "scores", "item": item, "of": text, "amounts": by_name, "size": size}


def _require_same_function(stored: Store, ledger: Ledger, own: Callable) -> None:
    scored, models = ledger.kind.answering.scored, ledger.settings.models
    assert scored
    for (item, text), (amounts, _) in itertools.islice(ledger.scores.rows.items(), 2):
        now = dict(
            zip(models, scored(ledger.vocabulary, own, stored.outputs(item), text), strict=False)
        )
        if not all(math.isclose(now[name], amounts[name], abs_tol=1e-3) for name in amounts):
            raise InputError(
                f"this score gives other figures on {stored.row(item)[0]!r} than are stored. Use "
                "the same function, or export the references and start a new selection."
            )
