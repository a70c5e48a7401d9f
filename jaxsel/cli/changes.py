"""`jaxsel add` and `drop`: other models or items, in the same selection."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from jaxsel.cli import options, verdicts
from jaxsel.cli.inspection import introduce
from jaxsel.console import say, warn


def add(
    context: Context,
    path: options.Store,
    predictions: Annotated[
        list[Path] | None, Argument(help="The new predictions, in any form that start takes.")
    ] = None,
    person: Annotated[
        list[str] | None, Option(help="Bring back this person's answers instead.")
    ] = None,
    items: Annotated[Path | None, Option(help="What labellers should see of new items.")] = None,
    prices: Annotated[Path | None, Option(help="A table of the new models' prices.")] = None,
    metric: options.Metric = None,
    positive: options.Positive = None,
    threshold: options.Threshold = None,
    grade: options.Grade = None,
    score: options.Score = None,
    id_column: options.Id = None,
    models: options.Models = None,
    ignore: options.Ignore = None,
    label_column: options.LabelColumn = None,
    judge_column: options.JudgeColumn = None,
    class_map: options.ClassMap = None,
    logged_metric: options.LoggedMetric = None,
    filter_name: options.Filter = None,
) -> None:
    """Add models or items. The labels and the batches that are out stay valid."""
    from jaxsel.formats.sources import read
    from jaxsel.live.pool.contents import LIMITS
    from jaxsel.live.selection import Selection

    hints = options.hints(context)
    selection = Selection(path, score=hints.score)
    if person or not predictions:
        say("\n".join([*selection.add(predictions or None, people=person or ()), ""]))
        verdicts.conclude(selection)
        return
    found = read(*predictions, hints=selection._hints_for(hints), limits=LIMITS)
    introduce(found)
    for note in found.notes:
        warn(note)
    sentences = selection.add(found, items=items, prices=prices, threshold=hints.threshold)
    say("\n".join([*sentences, ""]))
    verdicts.conclude(selection)


def drop(
    path: options.Store,
    models: Annotated[list[str] | None, Option(help="The models to drop: a,b,c.")] = None,
    items: Annotated[
        Path | None, Option(help="A table with a column item_id, or an id on each line.")
    ] = None,
    person: Annotated[
        list[str] | None, Option(help="Set aside all answers of this person instead.")
    ] = None,
) -> None:
    """Drop models, items or a person's answers. Other labels and open batches stay valid."""
    from jaxsel.live.selection import Selection

    selection = Selection(path)
    known = selection.settings.models  # a name may have a comma in it
    names = [
        n for text in models or [] for n in ([text] if text in known else options.listed([text]))
    ]
    said = selection.drop(models=names, items=items or (), people=person or ())
    say("\n".join([*said, ""]))
    verdicts.conclude(selection)
