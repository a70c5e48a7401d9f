"""Arguments that several commands share."""

import json
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from jaxsel.errors import InputError

if TYPE_CHECKING:
    from jaxsel.formats.hints import Hints

Predictions = Annotated[
    list[Path], Argument(help="Tables, .npz files or folders, which are joined on their ids.")
]
Store = Annotated[Path, Argument(metavar="SELECTION", help="The file that `start` made.")]
Json = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]
Force = Annotated[bool, Option("--force", help="Overwrite the output if it exists.")]
NewClasses = Annotated[bool, Option("--new-classes", help="Accept labels that no model predicts.")]
PassOver = Annotated[
    bool, Option("--pass-over", help="Leave out labels of items that are not in the pool.")
]

_PANEL = "Reading the predictions"
Id = Annotated[str | None, Option("--id", help="The column of item ids.", rich_help_panel=_PANEL)]
Models = Annotated[
    list[str] | None,
    Option(help="The only columns that are models: a,b,c.", rich_help_panel=_PANEL),
]
Ignore = Annotated[
    list[str] | None, Option(help="Columns that are not models: a,b,c.", rich_help_panel=_PANEL)
]
LabelColumn = Annotated[
    str | None,
    Option(
        help="The column of true labels, if it is not label. With --grade, that of the scores.",
        rich_help_panel=_PANEL,
    ),
]
JudgeColumn = Annotated[
    str | None,
    Option(
        help="With --grade, the column of a judge model's scores, which guide people's grading.",
        rich_help_panel=_PANEL,
    ),
]
ClassMap = Annotated[
    Path | None,
    Option(
        help="A file that renames a model's classes: JSON, or a table of model, from and to.",
        rich_help_panel=_PANEL,
    ),
]
LoggedMetric = Annotated[
    list[str] | None,
    Option(
        help="The metric that decides, in logs of lm-evaluation-harness or Inspect.",
        rich_help_panel=_PANEL,
    ),
]
Filter = Annotated[
    list[str] | None,
    Option(
        "--filter", help="The filter that counts, in the harness's logs.", rich_help_panel=_PANEL
    ),
]
Threshold = Annotated[
    float | None,
    Option(
        help="The lowest score that predicts the positive class, if it is not 0.5.",
        rich_help_panel=_PANEL,
    ),
]
# Written out, since importing the registry would slow every command down.
Metric = Annotated[
    str | None,
    Option(
        help="What better means: accuracy (the default), balanced_accuracy, macro_f1, f1, roc_auc, "
        "cost or log_loss; for regression mae or rmse; against references wer, cer, chrf, "
        "exact_match, token_f1 or set_f1."
    ),
]
Positive = Annotated[
    str | None, Option(help="The class that f1 and roc_auc are about, and that scores are of.")
]
Grade = Annotated[
    str | None,
    Option(help="The scale, such as 1:5 or 0:1, if each output gets a grade of its own."),
]
Prefer = Annotated[bool, Option("--prefer", help="Ask which of two outputs is better.")]
Normalise = Annotated[
    bool, Option(help="Even out case and punctuation, as each metric on texts usually does.")
]
Score = Annotated[
    Path | None,
    Option(help="A Python file that defines score(output, reference), and perhaps its scale."),
]


def definitions(script: Path, needed: Sequence[str]) -> dict[str, Any]:
    """Runs a user's file."""
    if not script.is_file():
        raise InputError(f"{script}: there is no such file.")
    sys.path.insert(0, str(script.resolve().parent))  # as `python script.py` would
    defined = runpy.run_path(str(script))
    if missing := [name for name in needed if name not in defined]:
        raise InputError(f"{script} must define {' and '.join(missing)}.")
    return defined


def own_score(script: Path | None) -> Any:
    return definitions(script, ["score"])["score"] if script else None


def hints(context: Context) -> "Hints":
    """From the options above, which a command that reads predictions declares."""
    from jaxsel.formats.build.graded import read_scale
    from jaxsel.formats.columns.class_maps import read_class_map
    from jaxsel.formats.hints import Hints
    from jaxsel.kinds.registry import metric_meant, metric_named

    given = context.params
    own = definitions(Path(given["score"]), ["score"]) if given["score"] else {}
    metric = metric_meant(given["metric"], own.get("score"), given.get("prefer", False))
    return Hints(
        metric=metric_named(metric) if given["metric"] or metric != "accuracy" else None,
        normalises=given.get("normalise", True),
        score=own.get("score"),
        scale=read_scale(own["scale"]) if "scale" in own else None,
        positive=given["positive"],
        threshold=given["threshold"],
        grade=None if given["grade"] is None else read_scale(given["grade"]),
        id=given["id_column"],
        models=listed(given["models"]),
        ignore=listed(given["ignore"]),
        label_column=given["label_column"],
        judge_column=given["judge_column"],
        class_map=read_class_map(given["class_map"]),
        logged_metric=listed(given["logged_metric"]),
        filter=listed(given["filter_name"]),
    )


def listed(values: list[str] | None) -> list[str]:
    """The names in an option that may be repeated, or hold several with commas between them."""
    return [name.strip() for value in values or [] for name in value.split(",") if name.strip()]


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))
