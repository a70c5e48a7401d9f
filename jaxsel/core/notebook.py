"""A status as a notebook shows it."""

import html
import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jaxsel.core.status import Status

_MODELS_SHOWN = 15


def as_html(status: "Status") -> str:
    """The verdict, above a table of the leading models."""
    shown = [m for n, m in enumerate(status.models) if n < _MODELS_SHOWN or m.name == status.best]
    columns = {
        "Model": [model.name for model in shown],
        "Within the tolerance": [_percent(model.probability_within) for model in shown],
        "Best": [_percent(model.probability_best) for model in shown],
        "Expected gap": [f"{model.expected_gap:.2f}" for model in shown],
    }
    for heading, field in {"Mean grade": "mean_grade", "Price": "price"}.items():
        if getattr(shown[0], field) is not None:
            columns[heading] = [f"{getattr(model, field):,.4g}" for model in shown]
    verdict = f"{'Take' if status.can_stop else 'Best so far:'} {status.best}"
    facts = [f"{status.level}, {_percent(status.confidence)}", f"{status.labels:,} answers"]
    facts += [] if status.spent is None else [f"{status.spent:,.4g} spent"]
    facts += [f"gate {status.gate} for {status.candidate}"] if status.candidate else []
    facts += [f"{len(status.models):,} models", f"scope: {status.scope}"]
    rows = "".join(_row("td", cells) for cells in zip(*columns.values(), strict=True))
    return (
        f"<p><b>{html.escape(verdict)}</b> ({html.escape('; '.join(facts))})</p>"
        f"<table><thead>{_row('th', columns)}</thead><tbody>{rows}</tbody></table>"
    )


def _row(tag: str, cells: Iterable[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"


def _percent(chance: float) -> str:
    """Rounded down, so that only what is certain shows as 100%."""
    return f"{math.floor(1000 * chance + 1e-6) / 10:g}%"
