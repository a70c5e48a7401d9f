"""`jaxsel audit` says whether a study's trials can be trusted."""

import dataclasses
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from jaxsel.cli import options
from jaxsel.errors import InputError

_FIGURES = (".png", ".pdf", ".svg")


def audit(
    trials: Annotated[
        str,  # a Path would merge the slashes of a URL
        Argument(help="An Optuna storage, as a file or a URL, or a table of trials."),
    ],
    by: Annotated[str | None, Option(help="The column of the variants to compare, if any.")] = None,
    study: Annotated[
        str | None, Option(help="The name of the study, if the storage holds several.")
    ] = None,
    score: Annotated[
        str | None,
        Option(
            help="The column of scores, unless it is value, score, accuracy or mean_test_score."
        ),
    ] = None,
    minimize: Annotated[
        bool | None,
        Option(
            "--minimize/--maximize",
            help="Whether lower scores are better. An Optuna storage records this itself.",
        ),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        Option(help="Columns that are not hyperparameters, separated by commas."),
    ] = None,
    confidence: Annotated[
        float, Option(help="The level of every interval, between 0 and 1.")
    ] = 0.95,
    figure: Annotated[
        Path | None, Option(help="Draw the trials into this .png, .pdf or .svg file.")
    ] = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Compare the variants of a study, and test whether an optimiser biased it."""
    from jaxsel.console import say
    from jaxsel.files import require_absent, staged
    from jaxsel.report.studies.audit import print_audit
    from jaxsel.trials.audit import audit_log
    from jaxsel.trials.logs import read_log

    if figure and (figure.suffix.lower() not in _FIGURES or figure.is_dir()):
        raise InputError(f"--figure takes a .png, .pdf or .svg file, not {figure}.")
    if figure and not force:
        require_absent(figure, advice="Add --force to overwrite it.")
    log = read_log(trials, by, score, options.listed(ignore), study=study, minimize=minimize)
    found = audit_log(log, confidence)
    if figure:
        from jaxsel.report.studies.trials import draw

        with staged(figure.parent) as scratch:
            draw(log, found).savefig(scratch / figure.name)
    if as_json:
        options.print_json(dataclasses.asdict(found))
    else:
        print_audit(found)
        if figure:
            say(f"The trials are drawn in {figure}.")
