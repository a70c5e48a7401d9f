"""One self-contained HTML page about a selection. A section without facts is left out."""

import datetime
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from jaxsel.core.settings import Settings
from jaxsel.core.status import Status
from jaxsel.kinds.registry import METRICS
from jaxsel.live.answers.questions import grades_in
from jaxsel.live.history import store
from jaxsel.live.history.file import Mirror
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.verdict import sample
from jaxsel.live.verdict.latest import with_status
from jaxsel.report.selection import charts, comparison, facts, wording


def render(path: Path, title: str | None = None, description: str | None = None) -> str:
    """The title and the description are by default those that the selection was started with."""
    with with_status(Mirror(path.expanduser())) as (stored, ledger, status):
        settings = stored.settings()
        find_facts = _facts_from_grades if settings.scale else _facts_from_labels
        from_labels = find_facts(stored, settings, ledger, status)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxsel.report.selection", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals["wording"] = wording
    templates.filters["grouped"] = "{:,}".format
    return templates.get_template("page.html").render(
        title=settings.title if title is None else title,
        description=settings.description if description is None else description,
        today=datetime.date.today().isoformat(),
        status=status,
        settings=settings,
        metric=METRICS[status.metric],
        leaders=facts.leaders(status),
        spending=facts.labels_by_purpose(ledger),
        has_sample=bool(sample.sampled_items(ledger).size),
        sample_out=len(set(ledger.awaited) & set(ledger.pending)),
        price_chart=charts.price_against_gap(status),
        course=charts.confidence_over_time([event["verdict"] for event in ledger.verdicts]),
        **from_labels,
    )


def _facts_from_labels(
    stored: store.Store, settings: Settings, ledger: Ledger, status: Status
) -> dict[str, Any]:
    """The facts that compare predictions with true labels."""
    if not status.labels:
        return {"values": {}, "pair": [], "breakdown": None, "examples": []}
    collection, names = stored.collection(ledger.classes), facts.compared_models(status)
    metric = settings.metric_on(collection)
    gauge = sample.Gauge.of(metric, collection.pool(extras=metric.needs), settings, ledger)
    pair = [settings.models.index(name) for name in names]
    return {
        "values": facts.values(gauge, settings, facts.leaders(status)),
        "pair": names,
        "breakdown": comparison.breakdown(gauge, pair, ledger.classes),
        "examples": comparison.examples(gauge, pair, ledger.classes, stored.item),
    }


def _facts_from_grades(
    stored: store.Store, settings: Settings, ledger: Ledger, status: Status
) -> dict[str, Any]:
    names, firsts = facts.compared_models(status), stored.collection(()).predictions
    grades = np.take_along_axis(ledger.label_array().reshape(firsts.shape), firsts, axis=1)
    pair = [settings.models.index(name) for name in names]
    return {
        "values": {},
        "pair": names,
        "breakdown": None,
        "examples": comparison.graded_examples(grades, pair, stored),
        "tally": facts.tally(settings.models, grades_in(stored, ledger)),
    }
