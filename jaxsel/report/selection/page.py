"""One self-contained HTML page about a selection. A section without facts is left out."""

import datetime
import os
from pathlib import Path
from typing import Any

import jinja2

from jaxsel.core.status import Status
from jaxsel.errors import InputError
from jaxsel.files import staged
from jaxsel.kinds.registry import METRICS
from jaxsel.live.answers.questions import grades_in
from jaxsel.live.history import store
from jaxsel.live.history.file import SelectionFile
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.selection import Selection
from jaxsel.live.verdict import sample
from jaxsel.live.verdict.latest import with_status
from jaxsel.loader import PathLike
from jaxsel.report.selection import charts, facts, markdown, marks, scopes, terms, wording
from jaxsel.report.selection.examples import examples


def write_report(
    selection: Selection | PathLike,
    out: PathLike = "report.html",
    *,
    title: str | None = None,
    description: str | None = None,
) -> Path:
    """Writes the page of `jaxsel report`, in the place of any earlier one, and returns its path.

    Args:
        selection: A selection, or its file.
        out: The file to write. Its name must end in .html.
        title: The title, if not the one that the selection was started with.
        description: The same for the text under the title.
    """
    if not isinstance(selection, Selection | str | os.PathLike):
        raise InputError("write_report takes a Selection, or the path of its file.")
    path = selection.path if isinstance(selection, Selection) else Path(selection).expanduser()
    out = Path(out).expanduser()
    if out.suffix.lower() not in (".html", ".htm") or (out.exists() and out.samefile(path)):
        raise InputError(f"{out}: a report's name must end in .html, and not be the selection's.")
    page = render(path, title, description)
    with staged(out.parent) as scratch:
        (scratch / out.name).write_text(page, encoding="utf-8")
    return out


def render(
    path: Path, title: str | None = None, description: str | None = None, for_browser: bool = False
) -> str:
    """The title and the description are by default those that the selection was started with."""
    with with_status(SelectionFile(path.expanduser())) as (stored, ledger, status):
        settings = stored.settings()
        from_answers = _facts_from_answers(stored, ledger, status)
        has_means = status.models[0].mean_grade is not None
        tally = facts.tally(settings.models, grades_in(stored, ledger)) if has_means else None
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxsel.report.selection", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"scopes": scopes, "terms": terms, "wording": wording}
    templates.filters |= {"grouped": "{:,}".format, "markdown": markdown.rendered}
    templates.filters["marked"] = marks.marked
    return templates.get_template("page.html").render(
        title=settings.title if title is None else title,
        description=settings.description if description is None else description,
        today=datetime.date.today().isoformat(),
        status=status,
        settings=settings,
        metric=METRICS[status.metric],
        leaders=facts.leaders(status),
        spending=facts.labels_by_purpose(ledger),
        has_sample=bool(sample.sampled_items(ledger).size or ledger.measurement),
        sample_out=len(set(ledger.awaited) & set(ledger.pending)),
        price_chart=charts.price_against_gap(status),
        course=charts.confidence_over_time([event["verdict"] for event in ledger.verdicts]),
        tally=tally,
        for_browser=for_browser,
        **from_answers,
    )


def _facts_from_answers(stored: store.Store, ledger: Ledger, status: Status) -> dict[str, Any]:
    if not status.labels:
        return {"values": {}, "pair": [], "breakdown": None, "examples": [], "tables": []}
    settings, names = ledger.settings, facts.compared_models(status)
    scorecard, pair = sample.stored_scorecard(stored, ledger), [*map(settings.models.index, names)]
    leaders = facts.leaders(status)
    return {
        "values": facts.values(scorecard, settings, leaders),
        "pair": names,
        "tables": scorecard.tables(leaders, [settings.model_number(m.name) for m in leaders]),
        "breakdown": scorecard.breakdown(pair),
        "examples": examples(scorecard, pair, stored, ledger),
    }
