"""`jaxsel collect` and `rankings`: making collections, and comparing them."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from jaxsel.cli import options
from jaxsel.console import progress_bars, say, stdout, warn
from jaxsel.errors import InputError, first_few


def collect(
    inputs: Annotated[Path, Argument(help="A table of texts, or a folder of images.")],
    models: Annotated[
        list[str],
        Option(
            "--model", "--models", help="The models' hub names or folders, separated by commas."
        ),
    ],
    out: Annotated[
        Path,
        Option(help="The collection's folder. Running again resumes the work, or adds models."),
    ],
    classes: Annotated[
        list[str] | None,
        Option(help="The classes, separated by commas. Zero-shot models need them."),
    ] = None,
    class_map: options.ClassMap = None,
    embed: Annotated[
        str | None, Option(help="A model that gives the embeddings for the QDD strategy.")
    ] = None,
    text_column: Annotated[
        str | None, Option(help="The column that holds the texts, if it is not named 'text'.")
    ] = None,
    id_column: options.Id = None,
    label_column: options.LabelColumn = None,
    ignore: options.Ignore = None,
    batch_size: Annotated[int, Option(help="How many inputs a model is given at a time.")] = 32,
    trust_remote_code: Annotated[
        bool, Option("--trust-remote-code", help="Run the code that a model comes with.")
    ] = False,
) -> None:
    """Run pretrained classifiers over texts or images, and store their predictions."""
    from jaxsel.formats.columns.class_maps import read_class_map
    from jaxsel.formats.hints import Hints
    from jaxsel.formats.tables.files import write_delimited
    from jaxsel.zoo.collector import EMBEDDINGS, Collector
    from jaxsel.zoo.inputs import read_inputs

    hints = Hints(id=id_column, label_column=label_column, ignore=options.listed(ignore))
    found, names = read_inputs(inputs, text_column, hints), options.listed(models)
    with progress_bars([*names, EMBEDDINGS] if embed else names, len(found)) as progress:
        collector = Collector(
            inputs=found,
            out=out,
            classes=options.listed(classes),
            class_map=read_class_map(class_map),
            batch_size=batch_size,
            trust_remote_code=trust_remote_code,
            progress=progress,
        )
        collection = collector.collect({name: name for name in names}, embed)

    shown = zip(found.ids or collection.ids.tolist(), map(str, found.values), strict=True)
    write_delimited(out / "items.csv", [("item_id", found.kind), *shown])
    say(f"Wrote {collection!r}.")
    for problem in collector.problems:
        warn(problem)
    if collector.failed:
        raise InputError(
            f"{first_few(list(collector.failed))} failed. A rerun repeats no finished work."
        )
    start = shlex.join([str(out), "--items", str(out / "items.csv")])
    say(f"Next: jaxsel start {start} --into pick.jaxsel")


def rankings(
    collections: Annotated[
        list[str], Argument(help="The names or paths of collections that are fully labelled.")
    ],
    top: Annotated[int, Option(help="How many models to show.")] = 10,
) -> None:
    """Compare how collections that share their models rank them."""
    from jaxsel.loader import load
    from jaxsel.report.studies.rankings import ranking_table

    stdout.print(ranking_table([load(source) for source in collections], top))
