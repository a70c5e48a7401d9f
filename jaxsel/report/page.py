"""One self-contained HTML page about a selection."""

import datetime
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.ticker import MaxNLocator

from jaxsel.live import store
from jaxsel.live.ledger import Ledger
from jaxsel.live.selection import Selection
from jaxsel.report import wording


def render(path: Path) -> str:
    status = Selection(path).status()
    with store.transaction(path) as stored:
        settings = stored.settings()
        ledger = Ledger(settings, stored.history())
    template = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    points = _confidence_over_time([event["verdict"] for event in ledger.verdicts])
    most = max(max((point["labels"] for point in points), default=0), 1)
    ticks = MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]).tick_values(0, most)
    return jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined).render(
        status=status,
        settings=settings,
        wording=wording,
        points=points,
        ticks=[int(tick) for tick in ticks],
        today=datetime.date.today().isoformat(),
    )


def _confidence_over_time(verdicts: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """The last verdict at each number of labels, with the estimate for its recommended model."""
    points = {}
    for verdict in verdicts:
        (model,) = (model for model in verdict["models"] if model["name"] == verdict["best"])
        points[verdict["labels"]] = verdict | {"estimate": model["probability_within"]}
    return [points[labels] for labels in sorted(points)]
