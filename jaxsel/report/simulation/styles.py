"""The names and looks that all figures and tables share. A strategy's follow from its name."""

import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from jaxsel.data.collection import titled
from jaxsel.engine.protocol import Protocol
from jaxsel.engine.results.comparisons import Measure
from jaxsel.engine.results.result import Result
from jaxsel.kinds.registry import METRICS

BEST_OF_GRID = "* is the best of a grid on these same pools, which flatters it."


class Style(NamedTuple):
    title: str
    colour: str
    marker: str  # tells the lines apart in grey, and for those who confuse colours
    dashes: str = "-"


_BUILT_IN = {
    "model_picker": Style("Model Picker", "#0072B2", "o"),
    "bayes_picker": Style("Bayes Picker", "#D55E00", "s"),
    "random": Style("Random", "#000000", "x", "--"),
    "uniform": Style("Uniform", "#8C8C8C", "+", "--"),
    "qbc_entropy": Style("QBC entropy", "#009E73", "^"),
    "qbc_margin": Style("QBC margin", "#8FAF1B", "v"),
    "qbc_least_confidence": Style("QBC least confidence", "#56B4E9", "<"),
    "amc": Style("AMC", "#CC79A7", "D"),
    "vma": Style("VMA", "#6A3D9A", "P"),
    "galaxy": Style("GALAXY", "#E69F00", "*"),
    "qdd": Style("QDD", "#8C564B", ">"),
    "coda": Style("CODA", "#A50F45", "h"),
    # These work on grades or votes, and never share a figure with most of the above.
    "bayes_race": Style("Bayes Race", "#D55E00", "s"),
    "successive_rejects": Style("Successive Rejects", "#0072B2", "o"),
    "ucb_e": Style("UCB-E", "#009E73", "^"),
    "bayes_duel": Style("Bayes Duel", "#D55E00", "s"),
    "rmed": Style("RMED", "#0072B2", "o"),
}
_OTHER_COLOURS = ["#E7298A", "#17BECF", "#117733", "#332288", "#5F7F8F", "#7F6000", "#B452FF"]
_OTHER_MARKERS = "osDp^vXd"
_OTHER_DASHES = ("-", "--", "-.")


def style(strategy: str) -> Style:
    """A user's strategy keeps its name, which also picks its look."""
    if strategy in _BUILT_IN:
        return _BUILT_IN[strategy]
    number = zlib.crc32(strategy.encode(errors="replace"))  # `hash` differs between processes
    looks = _OTHER_COLOURS, _OTHER_MARKERS, _OTHER_DASHES
    return Style(strategy, *(options[number % len(options)] for options in looks))


def distinct(strategies: Iterable[str]) -> dict[str, Style]:
    """The styles for one figure. Of two names that pick one colour, the later gets a free one."""
    looks = {name: style(name) for name in sorted(set(strategies))}
    picked = {look.colour for look in looks.values()}
    free, seen = [colour for colour in _OTHER_COLOURS if colour not in picked], set()
    for name, look in looks.items():
        if name not in _BUILT_IN and look.colour in seen and free:
            looks[name] = look._replace(colour=free.pop(0))
        seen.add(look.colour)
    return looks


def settings_of(row: Mapping[str, Any]) -> str:
    """The settings in a row of a table, such as "ε=0.43"."""
    epsilon = "" if row["epsilon"] is None else f"ε={row['epsilon']:g}"
    others = re.sub(r"\.\d{6}\b", lambda digits: digits[0][:4], row["variant"])  # as in 1/3
    return " ".join(filter(None, [epsilon, others]))


def honest_title(name: str, result: Result) -> str:
    """The name, with a word on simulated data and on a noisy oracle unless it has that already."""
    title = name if titled("", result.source) in name else titled(name, result.source)
    noisy = ", against a noisy oracle"
    return title + noisy if result.is_noisy and noisy not in title else title


def about(result: Result) -> str:
    protocol = result.protocol
    return (
        f"{protocol.realisations:,} pools of {protocol.pool_size:,} items, "
        f"by {METRICS[protocol.metric].in_words()}"
    )


def about_all(results: Sequence[Result]) -> str:
    """The same for several results, as a sentence."""

    def span(key: str) -> str:
        counts = [getattr(result.protocol, key) for result in results]
        return " to ".join(dict.fromkeys(f"{count:,}" for count in (min(counts), max(counts))))

    metrics = dict.fromkeys(METRICS[result.protocol.metric].in_words() for result in results)
    return (
        f"Each collection has {span('realisations')} pools of {span('pool_size')} items, "
        f"compared by {' or '.join(metrics)}."
    )


def spent(protocol: Protocol) -> str:
    return f"{protocol.kind.words.answer.title()}s"


def gap_unit(protocol: Protocol) -> str:
    return "% of its loss" if METRICS[protocol.metric].is_loss else "points"


def measure_title(measure: Measure, protocol: Protocol) -> str:
    units, level = spent(protocol), f"{100 * measure.setting:g}%"
    horizon = min(int(measure.setting), protocol.budget)
    return {
        "labels_to": f"{units} to {level} success",
        "labels_to_stay": f"{units} to stay at {level} success",
        "regret": f"Regret over {horizon:,} {units.lower()}",
        "final_gap": "Final gap",
        "stop_labels": f"{units} to stop",
    }[measure.kind]
