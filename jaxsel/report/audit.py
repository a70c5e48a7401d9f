"""An audit in plain words."""

from collections.abc import Iterator

from jaxsel.report.console import plain_table, printable, stdout
from jaxsel.trials.audit import Audit


def print_audit(audit: Audit) -> None:
    direction = "lower is better" if audit.minimize else "higher is better (else add --minimize)"
    left_out = ", ".join(f"{count:,} {reason}" for reason, count in audit.left_out.items())
    _say(f"{audit.trials:,} finished trials, scored by {audit.score}: {direction}.")
    if left_out:
        _say(f"Left out: {left_out}.")

    groups = plain_table("Variant", "Trials", "Mean", "95% interval", "Best", "95% interval")
    for group in audit.groups:
        mean = f"{group.mean:.4g}", _span(group.mean_interval)
        best = f"{group.best:.4g}", _span(group.best_interval)
        groups.add_row(printable(group.name), f"{group.trials:,}", *mean, *best)
    stdout.print(groups)
    if audit.correlations:
        correlations = plain_table("Hyperparameter", "Rank correlation with the score", "p")
        for each in audit.correlations:
            value = (
                f"{each.value:+.2f}" if each.kind == "spearman" else f"{each.value:.2f} (no sign)"
            )
            correlations.add_row(printable(each.parameter), value, f"{each.p_value:.2g}")
        stdout.print(correlations)
    _say(_drawing(audit), style="bold")
    for sentence in _conclusions(audit):
        _say(sentence)


def _drawing(audit: Audit) -> str:
    if audit.whole_grid:
        return "The trials cover a whole grid evenly, so no optimiser chose them."
    if audit.adaptive_p_value is None:
        return (
            "How the trials were drawn could not be tested. That takes hyperparameter columns, and "
            "rows in the order run or a column 'number'."
        )
    if audit.adaptive:
        return (
            "The trials were not drawn at random: later ones crowd toward earlier winners "
            f"(p = {audit.adaptive_p_value:.3f})."
        )
    weak = " With so few trials, the test often misses an optimiser." * (audit.trials < 40)
    return f"No sign that an optimiser chose the trials (p = {audit.adaptive_p_value:.2f}).{weak}"


def _conclusions(audit: Audit) -> Iterator[str]:
    if audit.adaptive:
        yield (
            "Do not trust the means, their intervals, the correlations or any test between the "
            "variants: they describe where the optimiser went, not the search space."
        )
    sizes = [group.trials for group in audit.groups]
    if audit.adaptive or max(sizes) > 1.5 * min(sizes):
        yield "Each best score was really reached, but a variant with more trials had more chances."
    if not (found := audit.comparison):
        yield "One of the two leading variants has a single trial, too few to compare them."
        return
    lead = f"{found.leader} leads {found.rival} by {found.lead:.3g} ({_span(found.interval)})"
    if found.settled:
        chosen = " They were picked from several, which flatters the lead." * (len(sizes) > 2)
        yield f"{lead}, which is more than chance would explain.{chosen}"
    elif found.random_trials_needed is None:
        yield f"{found.leader} and {found.rival} have the same mean."
    else:
        rough = " That rests on the biased trials, so take it as a first guess." * audit.adaptive
        yield (
            f"{lead}, which settles nothing. About {found.random_trials_needed:,} random trials of "
            f"each would find a true lead of that size four times in five.{rough}"
        )


def _span(interval: tuple[float, float] | None) -> str:
    return "" if interval is None else f"{interval[0]:.4g} to {interval[1]:.4g}"


def _say(text: str, style: str | None = None) -> None:
    stdout.print(printable(text), style=style)
