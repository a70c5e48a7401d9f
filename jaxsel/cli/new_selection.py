"""`jaxsel start` and `plan`: from a file of predictions to a selection, or to what it will take."""

import contextlib
import dataclasses
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from jaxsel.cli import options, verdicts
from jaxsel.cli.inspection import introduce
from jaxsel.console import plain_table, say, stdout, warn
from jaxsel.errors import InputError
from jaxsel.files import require_absent

if TYPE_CHECKING:
    from jaxsel.data.collection import Collection

# Written out, since the registry imports JAX, which would slow every command down.
_STRATEGY_HELP = (
    "The strategy that picks the items: bayes_picker (the default), model_picker, random, "
    "uniform, qbc_entropy, qbc_margin, qbc_least_confidence, amc, vma, galaxy or coda. For graded "
    "outputs: bayes_race (the default), ucb_e or uniform. For votes: bayes_duel (the default), "
    "rmed or uniform."
)
# The options that `Selection.start` takes as they are.
_PASSED_ON = [
    "items",
    "labels",
    "costs",
    "prices",
    "tolerance",
    "confidence",
    "scope",
    "group_by",
    "slice_by",
    "new_classes",
    "pass_over",
    "seed",
]

Items = Annotated[Path | None, Option(help="A table of what labellers should see.")]
Labels = Annotated[Path | None, Option(help="A file of labels that you have already.")]
Costs = Annotated[
    Path | None, Option(help="For the metric cost: a table of true, predicted and cost.")
]
Prices = Annotated[
    Path | None,
    Option(help="A table of model and price, to find the cheapest model that is good enough."),
]
Tolerance = Annotated[
    float | None,
    Option(
        help="The gap that does not matter to you: points, or percent of a loss. By default "
        "0.5 for accuracy, and 1 for the other metrics."
    ),
]
Confidence = Annotated[float, Option(help="How sure you want to be, between 0 and 1.")]
Scope = Annotated[
    str, Option(help="What the verdict is about: this pool, or the population of such items.")
]
GroupBy = Annotated[
    str | None, Option(help="A column of the items that says which belong together.")
]
SliceBy = Annotated[
    str | None, Option(help="A column of the items by which to look for weak spots.")
]
Classes = Annotated[Path | None, Option(help="A file that lists the classes, one on each line.")]
Seed = Annotated[int, Option(help="The seed for ties and random draws.")]


def start(
    context: Context,
    predictions: options.Predictions,
    into: Annotated[Path, Option(help="The file to keep the selection in.")],
    items: Items = None,
    labels: Labels = None,
    costs: Costs = None,
    prices: Prices = None,
    tolerance: Tolerance = None,
    confidence: Confidence = 0.95,
    scope: Scope = "pool",
    group_by: GroupBy = None,
    slice_by: SliceBy = None,
    strategy: Annotated[str | None, Option(help=_STRATEGY_HELP)] = None,
    classes: Classes = None,
    new_classes: options.NewClasses = False,
    pass_over: options.PassOver = False,
    seed: Seed = 0,
    title: Annotated[str | None, Option(help="A title for the report.")] = None,
    description: Annotated[
        str | None, Option(help="What the choice is for, for the report.")
    ] = None,
    metric: options.Metric = None,
    positive: options.Positive = None,
    threshold: options.Threshold = None,
    grade: options.Grade = None,
    prefer: options.Prefer = False,
    score: options.Score = None,
    normalise: options.Normalise = True,
    id_column: options.Id = None,
    models: options.Models = None,
    ignore: options.Ignore = None,
    label_column: options.LabelColumn = None,
    judge_column: options.JudgeColumn = None,
    class_map: options.ClassMap = None,
    logged_metric: options.LoggedMetric = None,
    filter_name: options.Filter = None,
) -> None:
    """Start a search for the best model from the models' predictions or outputs."""
    require_absent(into)
    with _read(context, predictions, is_quiet=False) as (found, arguments):
        from jaxsel.live.selection import Selection  # A refusal need not wait for this import.

        selection = Selection.start(
            found, into, strategy=strategy, title=title, description=description, **arguments
        )
    say(f"Started {into}.\n")
    verdicts.conclude(selection)


def plan(
    context: Context,
    predictions: options.Predictions,
    as_json: options.Json = False,
    plot: Annotated[
        Path | None, Option(help="A .png, .pdf or .svg file for the labels at each tolerance.")
    ] = None,
    force: options.Force = False,
    items: Items = None,
    labels: Labels = None,
    costs: Costs = None,
    prices: Prices = None,
    tolerance: Tolerance = None,
    confidence: Confidence = 0.95,
    scope: Scope = "pool",
    group_by: GroupBy = None,
    slice_by: SliceBy = None,
    classes: Classes = None,
    new_classes: options.NewClasses = False,
    pass_over: options.PassOver = False,
    seed: Seed = 0,
    metric: options.Metric = None,
    positive: options.Positive = None,
    threshold: options.Threshold = None,
    grade: options.Grade = None,
    prefer: options.Prefer = False,
    score: options.Score = None,
    normalise: options.Normalise = True,
    id_column: options.Id = None,
    models: options.Models = None,
    ignore: options.Ignore = None,
    label_column: options.LabelColumn = None,
    judge_column: options.JudgeColumn = None,
    class_map: options.ClassMap = None,
    logged_metric: options.LoggedMetric = None,
    filter_name: options.Filter = None,
) -> None:
    """Forecast how many labels or grades a selection will need, before the first one."""
    from jaxsel.live import plan as planning
    from jaxsel.report.selection import plans

    if plot:
        if plot.suffix.lower() not in (".png", ".pdf", ".svg"):
            raise InputError(f"{plot}: its name must end in .png, .pdf or .svg.")
        verdicts.require_writable([plot], predictions[0], force)
    with _read(context, predictions, is_quiet=as_json) as (found, arguments):
        planned = planning.plan(found, **arguments)
    if as_json:
        options.print_json(dataclasses.asdict(planned))
    else:
        stdout.print(f"\n{plans.summary(planned)}")
        headings, rows = plans.table(planned)
        table = plain_table(*headings)
        for row in rows:
            table.add_row(*row)
        stdout.print(table)
        for sentence in plans.advice(planned):
            stdout.print(sentence)
    if plot:
        plans.draw(planned, plot, is_simulated=found.source == "simulated")
        (warn if as_json else say)(f"Wrote {plot}.")


@contextlib.contextmanager
def _read(
    context: Context, predictions: list[Path], is_quiet: bool
) -> Iterator[tuple["Collection", dict[str, Any]]]:
    """The collection, and the arguments for starting on it. Each warning is printed once."""
    from jaxsel.formats.sources import read
    from jaxsel.kinds.registry import METRICS, diagnose
    from jaxsel.live.pool.contents import LIMITS, read_classes, with_named_classes

    given, hints = {key: context.params[key] for key in _PASSED_ON}, options.hints(context)
    declared, metric = read_classes(context.params["classes"] or ()), hints.metric_name
    hints = dataclasses.replace(hints, classes=dict.fromkeys(declared), metric=METRICS[metric])
    hints = with_named_classes(hints, given["labels"], given["costs"])
    found = read(*predictions, hints=hints, limits=LIMITS)
    if not is_quiet:
        introduce(found)
    notes = [*found.notes, *diagnose(found, metric).warnings()]
    for note in notes:
        warn(note)

    given |= {"metric": metric, "classes": declared}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield found, given | {"label_column": hints.label_column, "positive": hints.positive}
    for note in (str(warning.message) for warning in caught):
        if note not in notes:
            warn(note)
