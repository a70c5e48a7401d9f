"""The output folders of Hugging Face's Trainer, in which most files are no predictions."""

from collections.abc import Sequence
from pathlib import Path

from jaxsel.errors import InputError, first_few

_PREDICTIONS = "predict_results*.txt"  # as run_glue.py and run_classification.py name them
_SIGNS = ("training_args.bin", "trainer_state.json")


def names_no_model(file: Path) -> bool:
    """Whether it is such a folder's table, so that the folder has the model's name."""
    return file.match(_PREDICTIONS) and len(list(file.parent.glob(_PREDICTIONS))) == 1


def predictions_in(
    folder: Path, tables: Sequence[Path], has_archives: bool
) -> tuple[list[Path], list[Path]]:
    """The table of such a folder or of each one in it, and the other folders in it."""
    if _is_trainers(folder) and all(table.suffix == ".txt" for table in tables):
        return [_table_of(folder)], []
    below = [] if tables or has_archives else sorted(folder.glob("[!.]*/"))
    runs = list(filter(_is_trainers, below))
    return list(map(_table_of, runs)), [other for other in below if other not in runs]


def _is_trainers(folder: Path) -> bool:
    has_one_table = len(list(folder.glob(_PREDICTIONS))) == 1
    return has_one_table or any((folder / sign).exists() for sign in _SIGNS)


def _table_of(run: Path) -> Path:
    if not (found := sorted(run.glob(_PREDICTIONS))):
        raise InputError(
            f"{run.name} is a folder of Hugging Face's Trainer without a predict_results.txt. Run "
            "its script with --do_predict, give your own table by its name, or let `jaxsel "
            "collect` run the model."
        )
    if found[1:]:
        raise InputError(
            f"{run.name} has predictions on several sets: {first_few([f.name for f in found])}. "
            "Give the files of one set by their names."
        )
    return found[0]
