"""Prints an audit in plain words."""

from collections.abc import Iterator

from rich.table import Table

from jaxsel.console import plain_table, printable, stdout
from jaxsel.trials.audit import Audit

_FEW_TRIALS = 40


def print_audit(audit: Audit) -> None:
    for sentence in _reading(audit):
        _say(sentence)
    stdout.print(_groups_table(audit))
    if audit.correlations:
        stdout.print(_correlations_table(audit))
    _say(_drawing(audit), style="bold")
    for sentence in (*_warnings(audit), *_comparison(audit)):
        _say(sentence)


def _reading(audit: Audit) -> Iterator[str]:
    """Says how the table was read, so that the user can catch a misreading."""
    direction = "lower is better" if audit.minimize else "higher is better (else add --minimize)"
    if audit.direction_recorded:
        direction = f"{'lower' if audit.minimize else 'higher'} is better, as the study records"
    study = "" if audit.study is None else f" of the study {audit.study!r}"
    yield f"{audit.trials:,} finished trials{study}, scored by {audit.score}: {direction}."
    if audit.left_out:
        counts = (f"{count:,} {reason}" for reason, count in audit.left_out.items())
        yield f"Left out: {', '.join(counts)}."
    if "pruned" in audit.left_out:
        yield (
            "A pruner stops poor trials, so those that finished flatter the search space. It can "
            "also make random trials look like an optimiser's."
        )
    if "infeasible" in audit.left_out:
        yield (
            "An infeasible trial broke one of the study's constraints. The figures describe only "
            "the part of the search space that meets them."
        )
    if audit.hyperparameters:
        yield f"Hyperparameters (drop any with --ignore): {', '.join(audit.hyperparameters)}."
    if audit.untested_because is None:
        if audit.ordered_by:
            yield f"The order of the trials comes from the column {audit.ordered_by}."
        else:
            yield "No column gives the order of the trials, so the rows are taken as oldest first."


def _groups_table(audit: Audit) -> Table:
    table = plain_table("Variant", "Trials", "Mean", _interval_name(audit), "Best")
    for group in audit.groups:
        table.add_row(
            printable(group.name),
            f"{group.trials:,}",
            f"{group.mean:.4g}",
            _span(group.mean_interval),
            f"{group.best:.4g}",
        )
    return table


def _correlations_table(audit: Audit) -> Table:
    table = plain_table("Hyperparameter", "Rank correlation with the score", "p")
    for each in audit.correlations:
        value = f"{each.value:+.2f}" if each.kind == "spearman" else f"{each.value:.2f} (no sign)"
        table.add_row(printable(each.parameter), value, f"{each.p_value:.2g}")
    return table


def _drawing(audit: Audit) -> str:
    if audit.whole_grid:
        return "The trials cover a whole grid evenly, so no optimiser chose them."
    if audit.adaptive_p_value is None:
        return f"How the trials were drawn could not be tested: {audit.untested_because}."
    if audit.adaptive:
        return (
            "The trials were not drawn at random: later ones crowd toward earlier winners "
            f"(p = {audit.adaptive_p_value:.3f})."
        )
    found = f"No sign that an optimiser chose the trials (p = {audit.adaptive_p_value:.2f})."
    if audit.trials < _FEW_TRIALS:
        return f"{found} The test can miss one, and with so few trials it often does."
    return f"{found} The test can miss one, so this does not prove that they are random."


def _warnings(audit: Audit) -> Iterator[str]:
    if audit.adaptive:
        yield (
            "Do not trust the means, their intervals, the correlations or any test between the "
            "variants: they describe where the optimiser went, not the search space."
        )
    elif not audit.whole_grid:
        yield (
            "The intervals assume random trials, and cannot allow for a rare failure that none "
            "of them showed."
        )
    sizes = [group.trials for group in audit.groups]
    if len(sizes) > 1 and (audit.adaptive or max(sizes) > 1.5 * min(sizes)):
        yield "Each best score was really reached, but a variant with more trials had more chances."


def _comparison(audit: Audit) -> Iterator[str]:
    found = audit.comparison
    if len(audit.groups) == 1:
        yield "To compare variants, such as model families, name their column with --by."
        return
    if found is None:
        yield "One of the two leading variants has a single trial, too few to compare them."
        return
    if found.random_trials_needed is None:
        yield f"{found.leader} and {found.rival} have the same mean."
        return
    verdict = "is more than chance would explain" if found.settled else "settles nothing"
    if audit.adaptive:
        verdict = "settles nothing, because the trials are biased"
    yield (
        f"{found.leader} leads {found.rival} by {found.lead:.3g} "
        f"({_interval_name(audit)} {_span(found.interval)}), which {verdict}."
    )
    if len(audit.groups) > 2:
        yield f"That interval allows for picking these two from {len(audit.groups)} variants."
    if not found.settled:
        yield (
            f"In a new study with about {found.random_trials_needed:,} random trials of each, a "
            "t-test would find a true lead of that size four times in five."
        )
    if audit.adaptive:
        yield "That number rests on the biased trials, so take it as a first guess."


def _interval_name(audit: Audit) -> str:
    return f"{100 * audit.confidence:g}% interval"


def _span(interval: tuple[float, float] | None) -> str:
    return "" if interval is None else f"{interval[0]:.4g} to {interval[1]:.4g}"


def _say(text: str, style: str | None = None) -> None:
    stdout.print(printable(text), style=style)
