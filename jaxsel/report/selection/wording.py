"""A selection's status in words that a non-specialist reads correctly."""

from collections.abc import Callable, Iterator, Sequence

from jaxsel.core.status import Confirmation, Difference, Model, Person, Status, Value
from jaxsel.errors import first_few
from jaxsel.kinds.registry import METRICS
from jaxsel.live.answers.intake import Receipt
from jaxsel.report.selection import differences, scopes
from jaxsel.report.selection.terms import (
    amount,
    answer,
    chance,
    count,
    figure,
    gap,
    gap_unit,
    pair_test,
    price,
    takes_sample,
    tested_models,
    tolerance,
    words,
)

_MAY_BE_WITHIN = 0.05
_ODD_WITHOUT_POSITIVES = 50  # labels
_WIDEST_POINTS, _WIDEST_FOR_A_LOSS = 20, 10  # of useful bounds; for a loss, times the estimate


def has_enough(status: Status) -> bool:
    """Whether the answers settle the best model or the test that was asked for, or never will."""
    is_decided = bool((test := pair_test(status)) and test.is_decided)
    return status.can_stop or is_decided or status.is_pool_too_small


def contenders(status: Status) -> list[Model]:
    """Every model that may be within the tolerance, and any that the verdict names."""
    named = {status.best, *status.tied, *tested_models(status)}
    return [m for m in status.models if m.probability_within >= _MAY_BE_WITHIN or m.name in named]


def headline(status: Status) -> str:
    if tested := _under_test(status):
        return f"Confirming {tested}{_against(status)}: not decided yet"
    if test := pair_test(status):
        return f"{test.candidate} {outcome_of_test(test)}{_against(status)}"
    if not (status.labels or status.can_stop):
        return f"No {answer(status)}s yet, so it is too early to name a model"
    if status.positives == 0 and status.labels == status.items:
        return "No model can be chosen: the pool has no positives"
    if status.circle and not status.can_stop:
        return f"No clear winner, as the preferences run in a circle. {status.best} loses least"
    lead = "Take" if status.can_stop else "Best so far:"
    return f"{lead} {', or equally '.join([status.best, *status.tied])}"


def certainty(status: Status, with_refutation: bool = True) -> str:
    """What the verdict claims, and what that rests on."""
    if (test := status.confirmation) and (pair_test(status) or not test.is_decided):
        sentences = [_standing(status, test)]
        if status.labels and test.candidate not in (status.best, *status.tied):
            sentences.append(f"The best so far is {status.best}.")
        if status.level == "certain":
            sentences.append(f"It is certain that {_claim(status, status.best)}.")
        return " ".join(sentences)
    if status.level == "certain":
        sentences = [
            f"Certain: {_claim(status, 'it')}, whatever the missing {answer(status)}s are."
        ]
    elif status.level == "confirmed":
        sentences = [_confirmed(status, _claim(status, "it"))]
    elif status.labels:
        sentences = [_estimate(status, status.confidence, _claim(status, "it"))]
    else:
        sentences = [words(status).before_answers]
        if status.can_stop:
            sentences.insert(0, _estimate(status, status.confidence, _claim(status, "it")))
    if with_refutation and (refuted := refutation(status)):
        sentences.append(refuted)
    return " ".join(sentences)


def refutation(status: Status) -> str | None:
    if not (test := status.confirmation) or test.state != "refuted":
        return None
    reason = f", whatever the missing {answer(status)}s are."
    if not test.is_counted_out:
        reason = (
            ". The test behind this refutes a good model in at most "
            f"{100 * (1 - status.wanted_confidence):.4g}% of selections."
        )
    failed = [each.name for each in status.slices if each.state == "refuted"]
    where = [f"on the slice {first_few(failed)}"] if failed else []
    where += [f"on {scopes.items(status)}"] if status.scope != "pool" else []
    beats = " ".join([f"{status.against or 'another model'} beats it", *where])
    margin = _by_more_than_tolerance(status, in_items=not failed)
    return f"{test.candidate} is refuted: {beats}{margin}{reason}"


def outcome_of_test(test: Confirmation) -> str:
    outcomes = {"confirmed": "passed the test", "refuted": "failed the test"}
    return outcomes.get(test.state, "is under test")


def details(status: Status, without: Sequence[Callable] = ()) -> list[str]:
    """What else there is to say about the verdict."""
    parts = [circle, carelessness, scopes.new_items, withdrawal, difference, scopes.slice_warning]
    parts += [thrift, value, judge, position_bias, drafts, fragility, lack_of_positives]
    return [sentence for part in parts if (sentence := part(status)) and part not in without]


def withdrawal(status: Status) -> str | None:
    """Where a candidate stands whose confirmation was withdrawn."""
    if status.candidate is None or status.confirmation:
        return None
    if status.candidate not in (model.name for model in status.models):
        return f"The tested model, {status.candidate}, was dropped. Confirm another in its place."
    if status.candidate_chance is None:
        return f"{status.against}, which {status.candidate} was tested against, was dropped."
    outcomes = {
        "passed": "counting shows that it is within the tolerance",
        "failed": "counting shows that it is not within the tolerance",
        "undecided": "nothing is decided about it",
    }
    test = f"The test of {status.candidate}{_against(status)}"
    return f"{test} was withdrawn: {outcomes[status.gate]}."


def judge(status: Status) -> str | None:
    if (found := status.judge) is None:
        return None
    sentences = [f"The judge's favourite is {found.favourite}. Only the grades decide."]
    if found.leniency is not None:
        agreement = (
            "" if found.correlation is None else f"correlate by {found.correlation:.2f}, and "
        )
        sentences.append(
            f"On {count(found.compared, 'output')}, its scores and the grades {agreement}differ by "
            f"{found.leniency:+.1f} points on average."
        )
    if flattered := [f"{name} by {points:.0f} points" for name, points in found.flattered.items()]:
        sentences.append(f"Beside the others, it flatters {', '.join(flattered)}.")
    return " ".join(sentences)


def circle(status: Status) -> str | None:
    if not (names := status.circle):
        return None
    pairs = zip(names, [*names[1:], names[0]], strict=True)
    losses = "; ".join(f"{loser} loses to {winner}" for loser, winner in pairs)
    return f"The preferences probably run in a circle, so that no model is unbeaten: {losses}."


def position_bias(status: Status) -> str | None:
    if (found := status.position_bias) is None or found.low is None or found.high is None:
        return None
    finding = "No side is clearly favoured."
    if not found.low <= 0.5 <= found.high:
        finding = "That bias favours no model, as sides are drawn at random, but it costs votes."
    return (
        f"The left side won {found.estimate:.0%} of {found.labels:,} votes that were no ties "
        f"({found.low:.0%} to {found.high:.0%}). {finding}"
    )


def drafts(status: Status) -> str | None:
    if not status.drafted:
        return None
    return (
        f"Warning: {count(status.drafted, answer(status))} began as a model's output. That favours "
        "the models whose outputs were edited."
    )


def fragility(status: Status) -> str | None:
    if status.labels_to_overturn is None:
        return None
    changes = count(status.labels_to_overturn, f"changed {answer(status)}")
    return f"{changes} could overturn this verdict."


def person(found: Person) -> str:
    if found.set_aside:
        return f"{found.name}: {count(found.set_aside, 'answer')} set aside"
    text = f"{found.name}: {count(found.answers, 'answer')}"
    text += f" and {count(found.skips, 'skip')}" if found.skips else ""
    if found.agreement is not None:
        text += f", agreeing with the others on {found.agreement:.0%} of {found.compared:,}"
    return text if found.error_low is None else f"{text}; error rate {error_rate(found)}"


def error_rate(found: Person) -> str:
    return "–" if found.error_low is None else f"{found.error_low:.0%} to {found.error_high:.0%}"


def carelessness(status: Status) -> str | None:
    if not (names := [each.name for each in status.people if each.flagged]):
        return None
    return (
        f"Warning: on the same items, {' and '.join(names)} {'err' if names[1:] else 'errs'} "
        "clearly more often than the others. Consider setting those answers aside."
    )


def ties(status: Status) -> str | None:
    if sum(model.probability_best for model in status.models) < 1.015:
        return None
    return "Models that finish level all count as best, so those chances add up to over 100%."


def difference(status: Status) -> str | None:
    if not (test := status.confirmation) or not (found := test.difference):
        return None
    is_only_rival = pair_test(status) or len(status.models) == 2
    rival = found.rival if is_only_rival else f"the best other model ({found.rival})"
    estimate, low, high = differences.as_shown(status.metric, found.estimate, found.low, found.high)
    subject = differences.subject(status.metric, test.candidate, rival)
    if not test.is_decided and _says_little(found, status):
        return f"{subject} is about {estimate}. The test is too young to give useful bounds."
    return (
        f"{subject} is about {estimate}. On {scopes.items(status)} it is at least {low} and at "
        f"most {high}, each with {100 * status.wanted_confidence:g}% confidence."
    )


def _says_little(found: Difference, status: Status) -> bool:
    is_loss = METRICS[status.metric].is_loss
    widest = _WIDEST_FOR_A_LOSS * abs(found.estimate) if is_loss else _WIDEST_POINTS
    return found.low < 0 < found.high and found.high - found.low > widest


def cheaper_models(status: Status) -> list[tuple[Model, str]]:
    """Each model that costs less than the recommended one, and why it is not taken."""
    chosen = next(model for model in status.models if model.name == status.best)
    if chosen.price is None or not status.labels:
        return []
    cheaper = [model for model in status.models if (model.price or 0) < chosen.price]
    return [
        (model, _why_not(status, model)) for model in sorted(cheaper, key=lambda m: m.price or 0)
    ]


def _why_not(status: Status, model: Model) -> str:
    test, odds = status.confirmation, chance(model.probability_within)
    if test and test.candidate == model.name and test.state == "refuted":
        return "It failed the test."
    if model.name in status.cheaper:
        return f"It may yet prove good enough: the chance is {odds}."
    lag = f"It trails the best by about {gap(model)} {gap_unit(status)}"
    if model.probability_within == 0:
        return f"{lag}, and is certainly not good enough."
    return f"{lag}, so the chance that it is good enough is {odds}."


def thrift(status: Status) -> str | None:
    """What the recommended model costs, beside the one that is likely the best."""
    leader, chosen = status.models[0], next(m for m in status.models if m.name == status.best)
    if chosen.price is None or not status.labels:
        return None
    sentences = [f"The price of {chosen.name} is {price(chosen)}."]
    if status.can_stop:
        sentences.insert(0, f"{chosen.name} is the cheapest model that is good enough.")
    else:
        sentences.insert(0, "The aim is the cheapest model that is good enough.")
    if leader.name != chosen.name:
        sentences.append(f"The likely best model, {leader.name}, has a price of {price(leader)}.")
    if (
        (test := status.confirmation)
        and test.state == "confirmed"
        and not pair_test(status)
        and test.candidate != chosen.name
    ):
        sentences.append(f"{test.candidate} passed the test, but costs more.")
    if status.cheaper:
        sentences.append(f"Cheaper, and perhaps good enough: {first_few(status.cheaper)}.")
    return " ".join(sentences)


def lack_of_positives(status: Status) -> str | None:
    if status.positives != 0 or status.labels < min(_ODD_WITHOUT_POSITIVES, status.items):
        return None
    return (
        f"Warning: none of the {count(status.labels, 'label')} is of the positive class, and "
        f"without positives {METRICS[status.metric].in_words()} means nothing. Check the positive "
        "class, and that this pool has such items."
    )


def advice(status: Status) -> str:
    test, wanted = status.confirmation, f"{100 * status.wanted_confidence:g}%"
    tested, noun = _under_test(status), answer(status)
    working = words(status).answering
    if status.can_stop and tested and not status.awaited:
        return f"You can stop and take {status.best}, or go on to decide about {tested}."
    if status.is_pool_too_small and status.circle:
        return "You can stop: more votes would very probably find no model within the tolerance."
    if status.is_pool_too_small:
        return scopes.too_small(status)
    if has_enough(status) and status.awaited:
        items = "1 item is" if status.awaited == 1 else f"{status.awaited:,} items are"
        return f"The verdict is sure enough, but {items} still out for measuring or review."
    if status.can_stop and can_test_again(status):
        untested = status.candidate
        return f"You can stop and take {status.best}, or confirm {untested} to decide about it."
    if status.can_stop:
        return f"You can stop {working}."
    if has_enough(status):
        return f"You can stop {working}, unless you also want the best of all models."
    if test and test.state == "overtaken":
        return f"{test.candidate} has fallen behind {status.best}, and will probably not pass."
    if test and test.state == "out_of_reach" and status.scope != "pool":
        part = "some of the slices" if status.each_slice else "the pool"
        return f"Confirming {test.candidate} looks out of reach, as {part} may be too small."
    if test and test.state == "out_of_reach":
        return (
            f"Confirming {test.candidate} looks out of reach: every skipped or disputed item "
            f"counts against it. Answer those to go on. "
            "If a review changed any, run confirm again."
        )
    if status.labels_remaining is None and not (status.skipped or status.disputed):
        return f"Nothing is left to ask. To reach {wanted}, add items."
    if status.labels_remaining is None:
        return f"Nothing is left to ask. To reach {wanted}, answer the skipped and disputed items."
    if test and tested:
        more = count(float(f"{status.labels_remaining:.2g}"), f"more {noun}")
        rivals = status.against or count(test.open_rivals, "rival")
        return f"Keep {working}: roughly {more} to confirm {test.candidate} against {rivals}."
    if not status.labels:
        return f"Start {working}. Small batches need the fewest {noun}s."
    more = count(float(f"{status.labels_remaining:.1g}"), f"more {noun}")
    if status.cheaper and status.confidence >= status.wanted_confidence:
        return f"{status.best} is good enough. Very roughly {more} will tell if a cheaper one is."
    return f"Keep {working}: very roughly {more} to reach {wanted}."


def _under_test(status: Status) -> str | None:
    """The model of a confirmation that is not decided yet."""
    test = status.confirmation
    return test.candidate if test and not test.is_decided else None


def can_test_again(status: Status) -> bool:
    """Whether a confirmation was withdrawn, whose models are in the pool and undecided."""
    is_open = not status.confirmation and status.gate == "undecided" and status.can_confirm
    return is_open and status.candidate_chance is not None


def _against(status: Status) -> str:
    rival = "" if status.against is None else f" against {status.against}"
    return f"{rival}, slice by slice" if status.each_slice else rival


def _standing(status: Status, test: Confirmation) -> str:
    """What is known of the claim under test."""
    claim = _claim(status, "it", status.against, status.each_slice)
    if test.state == "confirmed":
        return _confirmed(status, claim)
    if status.each_slice and not test.is_decided:
        passed = sum(each.state == "confirmed" for each in status.slices)
        return f"So far it has passed on {passed:,} of {count(len(status.slices), 'slice')}."
    return refutation(status) or _estimate(status, status.candidate_chance or 0, claim)


def _confirmed(status: Status, claim: str) -> str:
    return (
        f"Confirmed: {claim}. The test behind this passes a wrong model in at most "
        f"{100 * (1 - status.wanted_confidence):.4g}% of selections.{scopes.proviso(status)}"
    )


def _estimate(status: Status, probability: float, claim: str) -> str:
    of_what = f" of the missing {answer(status)}s" if status.scope == "pool" else ""
    return (
        f"Estimate: the chance is {chance(probability)} that {claim}. "
        f"That is a forecast{of_what}, not a guarantee."
    )


def _claim(status: Status, model: str, rival: str | None = None, each_slice: bool = False) -> str:
    items = f"any slice of {scopes.items(status)}" if each_slice else scopes.items(status)
    beats = "no other model beats" if rival is None else f"{rival} does not beat"
    return f"{beats} {model} on {items}{_by_more_than_tolerance(status, not each_slice)}"


def _by_more_than_tolerance(status: Status, in_items: bool) -> str:
    metric = METRICS[status.metric]
    if not status.tolerance:
        return "" if metric.resolution or metric.reads_pairs else f" in {metric.in_words()}"
    if metric.gap_sign():
        return f" by more than {tolerance(status)} in {metric.in_words()}"
    points = count(
        status.tolerance, "point" if metric.reads_pairs else f"{metric.in_words()} point"
    )
    in_items = in_items and bool(metric.resolution) and status.scope == "pool"
    items = f" ({count(status.tolerance_items, 'item')})" if in_items else ""
    return f" by more than {points}{items}"


def spending(status: Status) -> str:
    is_over = has_enough(status) and not status.awaited  # so nobody waits for what is still out
    others = {"pending": 0 if is_over else status.pending, "skipped": status.skipped}
    whole = count(status.outputs or status.items, words(status).query)
    text = f"{count(status.labels, answer(status))} of {whole}"
    text += "".join(f", {number:,} {what}" for what, number in others.items() if number)
    if status.disputed:
        text += f", {len(status.disputed):,} disputed ({first_few(status.disputed)})"
    return f"{text}." if status.spent is None else f"{text}. The calls cost {amount(status.spent)}."


def is_measured(found: Value) -> bool:
    """With most of its sample out, a figure would be remembered, and its wide interval not."""
    return found.labels >= found.unanswered


def value(status: Status) -> str | None:
    if (found := status.value) is None:
        return None
    subject = f"The {METRICS[status.metric].in_words()} of {status.best}"
    estimate = figure(status, found.estimate)
    if found.low is None or found.high is None:
        return f"{subject} is {estimate}. That is exact, as every item has a {answer(status)}."
    if not is_measured(found):
        return (
            f"{subject} is not known yet: only {found.labels:,} of the "
            f"{found.labels + found.unanswered:,} items of its sample have a label."
        )
    basis = (
        f"a {'weighted' if found.is_weighted else 'uniform'} sample of {found.labels:,}"
        if takes_sample(status)
        else count(found.labels, answer(status))
    )
    kind = "approximate " if found.is_approximate else ""
    widened = f", widened for {found.unanswered:,} without an answer" if found.unanswered else ""
    return (
        f"{subject} is about {estimate}, from {basis} "
        f"({kind}{100 * status.wanted_confidence:g}% interval on {scopes.items(status)}: "
        f"{figure(status, found.low)} to {figure(status, found.high)}{widened})."
    )


def outcomes(receipt: Receipt, noun: str) -> Iterator[str]:
    yield f"Stored {count(len(receipt.stored), f'new {noun}')}."
    tallies = {
        "skipped": receipt.skipped,
        "told before": receipt.known,
        "without an answer yet": receipt.unanswered,
    }
    yield from (f"{count(len(ids), 'item')} {what}." for what, ids in tallies.items() if ids)
    lists = {
        "Replaced, with the old answer kept in the history": receipt.replaced,
        "Disputed, and so without an answer": receipt.disputed,
        "Not stored, as it differs from an earlier one (--replace takes it)": receipt.conflicting,
        "Passed over, as it is not in the pool": receipt.passed_over,
        "Not stored, as it is older than a correction": receipt.outdated,
    }
    yield from (f"{what}: {first_few(ids, 10)}." for what, ids in lists.items() if ids)
