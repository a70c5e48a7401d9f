"""The commands that a status suggests."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from jaxsel.core.status import Status
from jaxsel.kinds.registry import METRICS
from jaxsel.live.history.ledger import Tested
from jaxsel.report.selection.terms import pair_test, takes_sample, tested_models
from jaxsel.report.selection.wording import can_test_again

_BATCH = 10


def next_steps(
    status: Status, path: Path, in_terminal: bool = False, is_race: bool = False
) -> Iterator[str]:
    """Commands to go on with, for a user who has been labelling in the terminal, or racing."""
    name, state = shlex.quote(str(path)), status.confirmation and status.confirmation.state
    for person in status.people:
        if person.flagged:
            yield f"jaxsel drop {name} --person {shlex.quote(person.name)}  # to set them aside"
    if is_race:
        yield f"jaxsel report {name} --out report.html"
        if status.can_stop and status.level == "estimate":
            yield "the same command with --confirm  # for a guarantee"
        elif status.is_pool_too_small:
            yield "the same command with more items or --repeats  # or widen the tolerance"
        elif not status.can_stop:
            limit = "--budget" if status.spent is None else "--budget or --spend"
            yield f"the same command with {'--retry' if status.skipped else f'a larger {limit}'}"
    elif status.can_stop and status.awaited:
        yield f"jaxsel tell {name} BATCH  # when the answers are back"
        yield f"jaxsel ask {name} --pending --out pending.csv  # to write those items again"
    elif status.is_pool_too_small:
        yield f"jaxsel add {name} MORE_PREDICTIONS  # with further items"
        yield f"jaxsel report {name} --out report.html"
    elif (test := pair_test(status)) and test.is_decided:
        if status.against:
            yield f"jaxsel compare {name} {shlex.join(tested_models(status))} --out changed.csv"
        yield f"jaxsel report {name} --out report.html"
    elif status.can_stop:
        if can_test_again(status):
            tested = Tested(status.candidate, status.against, status.each_slice)
            yield f"jaxsel confirm {name} {tested.as_options()}"
        yield f"jaxsel report {name} --out report.html"
        if status.level == "estimate" and status.can_confirm:
            yield f"jaxsel confirm {name}  # for a guarantee"
        if status.slices and status.can_confirm and not status.each_slice:
            yield f"jaxsel confirm {name} --each-slice  # for a guarantee on every slice"
        if status.labels:
            yield f"jaxsel ask {name} --review -n 20 --out review.csv  # for a second opinion"
        if status.value is None and takes_sample(status):
            metric = METRICS[status.metric].in_words()
            yield f"jaxsel ask {name} --measure -n 100 --out sample.csv  # for its {metric}"
    elif state == "overtaken":
        yield f"jaxsel confirm {name}  # to test the new leader"
    elif status.labels_remaining is None and (status.skipped or status.disputed):
        yield f"jaxsel tell {name} FILE  # with labels for the skipped and disputed items"
    elif in_terminal:
        yield f"jaxsel label {name}"
    elif status.pending:
        yield f"jaxsel tell {name} BATCH  # when the answers are back"
        yield f"jaxsel label {name}  # to answer the pending items here"
    else:
        yield f"jaxsel ask {name} -n {_BATCH} --out batch-{status.labels + status.skipped}.csv"
        yield f"jaxsel serve {name}  # to label in a browser, one item at a time"
        yield f"jaxsel label {name}  # the same in this terminal"
