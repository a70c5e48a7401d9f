"""A selection's figures, for a notebook or a paper."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from jaxsel.core.status import Status
from jaxsel.data.collection import titled
from jaxsel.errors import unknown_name
from jaxsel.live.selection import Selection
from jaxsel.live.verdict.latest import with_status
from jaxsel.report.selection import charts, facts, terms, wording

_MEASURES = "gap", "confidence"
_CHOSEN, _OTHER, _BAND = "#2b7a4b", "#2367a8", "#d5eddc"


def plot(
    selection: Selection, measure: str | None, axes: Axes | None, log: bool
) -> dict[str, Figure]:
    if measure not in (None, *_MEASURES):
        raise unknown_name("measure", str(measure), _MEASURES)
    with with_status(selection._file, counts_overturn=False) as (_, ledger, status):
        title = titled(ledger.settings.name, ledger.settings.source)
        points = charts.estimates_over_time([event["verdict"] for event in ledger.verdicts])
    figures = {}
    for name in [measure] if measure else _MEASURES[: 1 if axes else 2]:
        own = axes or Figure(figsize=(6.4, 4), dpi=120, layout="constrained").add_subplot()
        if name == "gap":
            _draw_gaps(own, status)
        else:
            _draw_confidence(own, status, points, log)
        own.set_title(f"{title}\n{wording.headline(status)}", parse_math=False, wrap=True)
        figure = own.get_figure()
        assert figure
        figures[name] = figure.figure
    return figures


def _draw_gaps(axes: Axes, status: Status) -> None:
    models = facts.leaders(status)
    axes.axvspan(0, status.tolerance, color=_BAND, label="Within the tolerance")
    for place, model in enumerate(models):
        colour = _CHOSEN if model.name == status.best else _OTHER
        axes.hlines(place, model.gap_low or 0, model.gap_high or 0, colour, linewidth=3, alpha=0.4)
        axes.plot(model.expected_gap, place, "o", color=colour)
    names = [charts.shortened(model.name) for model in models]
    axes.set_yticks(range(len(models)), names, parse_math=False)
    interval = f"{100 * status.wanted_confidence:g}% interval"
    axes.set(xlabel=f"Expected gap ({terms.gap_unit(status)}), with its {interval}")
    axes.invert_yaxis()
    axes.legend(loc="upper right", frameon=False)


def _draw_confidence(axes: Axes, status: Status, points: list[dict], log: bool) -> None:
    answers, chances = ([point[key] for point in points] for key in ("labels", "estimate"))
    axes.plot(answers, chances, ".-", color=_OTHER)
    axes.axhline(status.wanted_confidence, color="grey", linestyle="--", linewidth=1)
    axes.set(xlabel=f"{terms.answer(status).title()}s", xscale="symlog" if log else "linear")
    axes.set(ylabel="Chance of being within the tolerance", ylim=(0, 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
