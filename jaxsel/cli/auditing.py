"""`jaxsel audit`: can a study's trials be trusted?"""

import dataclasses
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from jaxsel.cli import options


def audit(
    trials: Annotated[Path, Argument(help="Optuna's export, or any table with a row per trial.")],
    by: Annotated[str, Option(help="The column of the variants to compare.")],
    score: Annotated[str | None, Option(help="The column of scores, if not 'value'.")] = None,
    minimize: Annotated[bool, Option("--minimize", help="Lower scores are better.")] = False,
    ignore: Annotated[list[str] | None, Option(help="Columns that are no settings: a,b.")] = None,
    as_json: options.Json = False,
) -> None:
    """Compare the variants of a study, and test whether an optimiser biased it."""
    from jaxsel.report.audit import print_audit
    from jaxsel.trials.audit import audit
    from jaxsel.trials.logs import read_log

    found = audit(read_log(trials, by, score, options.listed(ignore)), minimize)
    if as_json:
        options.print_json(dataclasses.asdict(found))
    else:
        print_audit(found)
