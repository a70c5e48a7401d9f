"""A comparison of two models, in words."""

import shlex
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from jaxsel.core.status import Comparison, Status
from jaxsel.errors import first_few
from jaxsel.kinds.registry import METRICS
from jaxsel.live.history.ledger import Tested
from jaxsel.report.selection import differences, scopes, terms
from jaxsel.report.selection.examples import Example

_IDS_SHOWN, _LONGEST_SHOWN = 10, 300


def sentences(
    found: Comparison, status: Status, path: Path, examples: Sequence[Sequence[Example]] = ()
) -> Iterator[str]:
    yield _difference(found, status)
    for verb, ids in {"fixed": found.fixed, "broke": found.broken}.items():
        listed = f": {first_few(ids, _IDS_SHOWN)}" if ids else ""
        yield f"{found.model} {verb} {terms.count(len(ids), 'item')}{listed}."
    for clearest in (wins[0] for wins in examples if wins and any(wins[0].outputs)):
        yield f"On {clearest.item_id}:"
        for name, text in zip((found.model, found.other), clearest.predictions, strict=True):
            yield f"  {name}. {textwrap.shorten(text, _LONGEST_SHOWN, placeholder='…')}"
    if found.low is not None and found.low == found.high:
        return
    yield (
        f"Those are among the items {terms.words(status).answered} so far, which are no fair "
        "sample: their counts do not measure the difference."
    )
    pair, tested = {found.model, found.other}, set(terms.tested_models(status))
    if status.can_confirm and not (tested and tested <= pair):
        options = Tested(found.model, found.other).as_options()
        yield f"Next: jaxsel confirm {shlex.quote(str(path))} {options}  # to narrow the interval"


def _difference(found: Comparison, status: Status) -> str:
    metric, noun = METRICS[status.metric], terms.answer(status)
    subject = differences.subject(status.metric, found.model, found.other)
    pool = f"on {scopes.items(status)}"
    better = f"{'Below' if metric.is_negated() else 'Above'} zero, {found.model} is better."
    if found.difference is None and status.scope != "pool":
        return f"{subject} has no forecast {pool}."
    if found.difference is None:
        return f"{subject} is not known until every item has a {noun}."
    if found.low is None or found.high is None:
        (estimate,) = differences.as_shown(status.metric, found.difference)
        return (
            f"{subject} is about {estimate} {pool}. {better} That is a forecast, and "
            f"{metric.in_words()} has no interval that holds however the items were picked."
        )
    estimate, low, high = differences.as_shown(
        status.metric, found.difference, found.low, found.high
    )
    if found.low == found.high:
        return f"{subject} is exactly {estimate} {pool}. {better}"
    return (
        f"{subject} is about {estimate} {pool}. {better}\n"
        f"With {100 * found.confidence:g}% confidence it is from {low} to {high}, however the "
        f"items were picked.{scopes.proviso(status)}"
    )
