"""MT-Bench's judgments of single answers. An item's id is question/turn."""

import re
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxsel.errors import InputError, first_few
from jaxsel.formats.logs.logged_scores import Logged
from jaxsel.formats.logs.tool_rows import FAILED, Read, Record, text_of
from jaxsel.formats.tables.files import json_lines
from jaxsel.formats.tables.table import as_text

_NO_RATING, _NO_ANSWER = -1, "$ERROR$"
_ONE_TURN = re.compile(
    r"\[Question\]\n(?P<question>.*?)\n\n"
    r"(\[The Start of Reference Answer\]\n(?P<reference>.*?)\n\[The End of Reference Answer\]\n\n)?"
    r"\[The Start of Assistant's Answer\]\n(?P<answer>.*)\n\[The End of Assistant's Answer\]",
    re.S,
)
# The first answer is matched greedily, since a model may go on to invent the user's next turn.
_TWO_TURNS = re.compile(
    r"(### Reference answer:\n(?P<reference>(?:(?!### Reference answer:).)*?)\n\n"
    r"<\|The End of Reference Answer\|>\s*)?"
    r"<\|The Start of Assistant A's Conversation with User\|>\n\n"
    r"### User:\n(?P<first_question>.*?)\n\n### Assistant A:\n(?P<first_answer>.*)\n\n"
    r"### User:\n(?P<question>.*?)\n\n### Assistant A:\n(?P<answer>.*)\n\n"
    r"<\|The End of Assistant A's Conversation with User\|>",
    re.S,
)


class Judgment(NamedTuple):
    judge: str
    logged: Logged


def recognises(first: Record) -> bool:
    is_single = {"model", "user_prompt", "score"} <= first.keys()
    return {"question_id", "judge"} <= first.keys() and (is_single or "g1_winner" in first)


def parse(file: Path, first: Record) -> list[Judgment]:
    return list(map(_judgment, json_lines(file)))


def combine(files: Mapping[Path, Sequence[Judgment]]) -> Read:
    judgments = [judgment for own in files.values() for judgment in own]
    if len(judges := sorted({judgment.judge for judgment in judgments})) > 1:
        raise InputError(
            f"the answers were rated by the judges {first_few(judges)}, which may have different "
            "winners. Give the judgments of one."
        )
    of_answer = defaultdict[tuple[str, str, str], list[Logged]](list)
    for _, row in judgments:  # Each run of the judge appends to the same file.
        of_answer[row.item, row.model, row.output].append(row)
    logged, notes = list(map(_averaged, of_answer.values())), []
    if again := sum(len(rows) > 1 for rows in of_answer.values()):
        notes.append(f"{again:,} of the answers were rated again, and have their mean rating.")
    if unparsed := sum(not row.details for row in logged):
        notes.append(
            f"In {unparsed:,} judgments the prompt is not MT-Bench's own, so graders see all of it."
        )
    return logged, notes


def _averaged(rows: Sequence[Logged]) -> Logged:
    scores = [row.metrics["score"] for row in rows if row.metrics["score"] is not None]
    return rows[0]._replace(metrics={"score": statistics.fmean(scores) if scores else None})


def _judgment(line: Record) -> Judgment:
    if "g1_winner" in line:
        raise InputError(
            "it holds MT-Bench's pairwise judgments, which give no answer a grade of its own. "
            "Run gen_judgment.py with --mode single. Or use start --prefer, and give them as a "
            "table of model_a, model_b and winner."
        )
    numbers = line["question_id"], line.get("turn", 1)
    item = "/".join(as_text(number).removesuffix(".0") for number in numbers)
    output, details = _exchange(text_of(line["user_prompt"]))
    score = None if line["score"] is None else float(line["score"])
    metrics = {"score": None if score == _NO_RATING or output == FAILED else score}
    judge = line["judge"][0] if isinstance(line["judge"], list) else line["judge"]
    return Judgment(text_of(judge), Logged(item, as_text(line["model"]), output, details, metrics))


def _exchange(prompt: str) -> tuple[str, dict[str, str]]:
    """The output and the details. A second answer cannot be graded without the model's first."""
    if not (found := _TWO_TURNS.search(prompt) or _ONE_TURN.search(prompt)):
        return prompt, {}
    parts = found.groupdict("")
    question, output = parts["question"], parts["answer"]
    if "first_answer" in parts:
        question = f"[Turn 1]\n{parts['first_question']}\n\n[Turn 2]\n{question}"
        output = f"[Turn 1]\n{parts['first_answer']}\n\n[Turn 2, to be graded]\n{output}"
    details = {"question": question, "reference": parts["reference"]}
    return FAILED if parts["answer"] == _NO_ANSWER else output, details
