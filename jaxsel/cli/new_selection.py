"""`jaxsel start`: from a file of predictions to a selection."""

import dataclasses
import warnings
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from jaxsel.cli import options, verdicts
from jaxsel.cli.inspection import introduce
from jaxsel.console import say, warn
from jaxsel.files import require_absent

# Written out, since the registry imports JAX, which would slow every command down.
_STRATEGY_HELP = (
    "The strategy that picks the items: bayes_picker (the default), model_picker, random, "
    "uniform, qbc_entropy, qbc_margin, qbc_least_confidence, amc, vma, galaxy or coda. For graded "
    "outputs: bayes_race (the default), ucb_e or uniform."
)

Prices = Annotated[
    Path | None,
    Option(help="A table of model and price, to find the cheapest model that is good enough."),
]
Confidence = Annotated[float, Option(help="How sure you want to be, between 0 and 1.")]
Seed = Annotated[int, Option(help="The seed for ties and random draws.")]


def start(
    context: Context,
    predictions: options.Predictions,
    into: Annotated[Path, Option(help="The file to keep the selection in.")],
    items: Annotated[Path | None, Option(help="A table of what labellers should see.")] = None,
    labels: Annotated[Path | None, Option(help="A file of labels that you have already.")] = None,
    costs: Annotated[
        Path | None, Option(help="For the metric cost: a table of true, predicted and cost.")
    ] = None,
    prices: Prices = None,
    tolerance: Annotated[
        float | None,
        Option(
            help="The gap that does not matter to you: points, or percent of a loss. By default "
            "0.5 for accuracy, and 1 for the other metrics."
        ),
    ] = None,
    confidence: Confidence = 0.95,
    strategy: Annotated[str | None, Option(help=_STRATEGY_HELP)] = None,
    classes: Annotated[
        Path | None, Option(help="A file that lists the classes, one on each line.")
    ] = None,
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
    id_column: options.Id = None,
    models: options.Models = None,
    ignore: options.Ignore = None,
    label_column: options.LabelColumn = None,
    class_map: options.ClassMap = None,
    logged_metric: options.LoggedMetric = None,
    filter_name: options.Filter = None,
) -> None:
    """Start a search for the best model from the models' predictions or outputs."""
    from jaxsel.formats.sources import read
    from jaxsel.kinds.registry import METRICS, diagnose
    from jaxsel.live.pool.contents import LIMITS, read_classes, with_named_classes

    require_absent(into)
    hints = options.hints(context)
    declared, metric = read_classes(classes or ()), hints.metric_name
    hints = dataclasses.replace(hints, classes=dict.fromkeys(declared), metric=METRICS[metric])
    hints = with_named_classes(hints, labels, costs)
    found = read(*predictions, hints=hints, limits=LIMITS)
    introduce(found)
    notes = [*found.notes, *diagnose(found, metric).warnings()]
    for note in notes:
        warn(note)

    from jaxsel.live.selection import Selection  # A refusal need not wait for this import.

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        selection = Selection.start(
            found,
            into,
            items=items,
            labels=labels,
            label_column=hints.label_column,
            metric=metric,
            positive=hints.positive,
            costs=costs,
            prices=prices,
            title=title,
            description=description,
            tolerance=tolerance,
            confidence=confidence,
            strategy=strategy,
            classes=declared,
            new_classes=new_classes,
            pass_over=pass_over,
            seed=seed,
        )
    for note in (str(warning.message) for warning in caught):
        if note not in notes:
            warn(note)
    say(f"Started {into}.\n")
    verdicts.conclude(selection)
