"""The table of a Ragas evaluation, as pandas saves it. Each file is a candidate."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from jaxsel.errors import InputError
from jaxsel.formats.columns import outputs, parts, roles
from jaxsel.formats.logs.logged_scores import Logged
from jaxsel.formats.logs.tool_rows import (
    Read,
    Record,
    item_ids,
    reversal_note,
    with_duplicates_apart,
)
from jaxsel.formats.tables.files import is_table, model_names, read_table
from jaxsel.formats.tables.numbers import holds_numbers, numbers
from jaxsel.formats.tables.table import Table, fold

# A table with one of these has been reshaped, and is read as any other.
_NOT_OF_RAGAS = {"item_id", "id", "score", "grade", "rating", "cost", "label", "repeat"}
_NOT_OF_RAGAS |= {*outputs.IDS, *parts.MODEL}
# What Ragas calls the question and the output. A retriever may be evaluated without any response.
_HEADINGS = (
    {"user_input", "response"},
    {"user_input", "retrieved_contexts"},
    {"question", "contexts"},
)
_REFERENCES = ("reference", "ground_truth", "ground_truths")
_VERDICTS = {"pass": "1", "fail": "0", "true": "1", "false": "0", "yes": "1", "no": "0"}
_LOWER_IS_BETTER = "noise_sensitivity"


def recognises(first: Record) -> bool:
    names = set(map(fold, first))
    return any(own <= names for own in _HEADINGS) and names.isdisjoint(_NOT_OF_RAGAS)


def parse(file: Path, first: Record) -> list[Logged]:
    if not is_table(file):
        raise InputError("save Ragas's table with to_csv, or as JSON Lines in a .jsonl file.")
    table = read_table(file, keeps_spaces=True)
    question = table.find("user_input", "question")
    answer = table.find("response", "answer", "output", "retrieved_contexts", "contexts")
    assert question and answer
    _require_questions(table, question)
    names = [name for name in table.columns if name != answer and not roles.is_bookkeeping(name)]
    others = (name for name in names if name != question and fold(name) not in _REFERENCES)
    metrics = {name: scores for name in others if (scores := _scores(table, name)) is not None}
    texts = {name: table.columns[name].cells() for name in names if name not in metrics}
    details = [{name: cells[row] for name, cells in texts.items()} for row in range(len(table))]
    reference = table.find(*_REFERENCES) or question
    items = item_ids([({"input": own[question]}, own[reference]) for own in details])
    answers = table.unstripped.get(answer, table.columns[answer]).cells()
    written = {name: table.columns[name].cells() for name in metrics}
    return [
        Logged(
            item,
            model="",
            output=answers[row],
            details=details[row],
            metrics={name: scores[row] for name, scores in metrics.items()},
            as_written={name: cells[row] for name, cells in written.items()},
        )
        for row, item in enumerate(with_duplicates_apart(items))
    ]


def combine(runs: Mapping[Path, Sequence[Logged]]) -> Read:
    names = model_names(list(runs))
    logged = [row._replace(model=names[file]) for file, own in runs.items() for row in own]
    metrics = dict.fromkeys(name for own in runs.values() for name in own[0].metrics)
    return logged, [reversal_note(name) for name in metrics if _LOWER_IS_BETTER in name]


def _require_questions(table: Table, name: str) -> None:
    """The questions are the ids, so a row that a person has added would pass for an item."""
    questions = table.columns[name].cells()
    for row in table.row_numbers[questions == ""][:1]:
        raise InputError(f"row {row} has no {name}.")
    if len(table) and roles.SUMMARY.fullmatch(fold(questions[-1])):
        raise InputError(f"row {table.row_numbers[-1]} seems to sum up the others. Delete it.")


def _scores(table: Table, name: str) -> np.ndarray | None:
    """None if the column is no metric."""
    column = table.columns[name].mapped(lambda text: _VERDICTS.get(text.lower(), text))
    if not holds_numbers(column):
        return None
    scores = numbers(Table({name: column}, table.row_numbers), name)
    return 1 - scores if _LOWER_IS_BETTER in name else scores
