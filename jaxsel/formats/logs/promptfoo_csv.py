"""promptfoo's CSV: a row for each test, with its variables and then each candidate's result.

A result is a group of columns. In older versions it is one cell: "[PASS] (1.00) output", or
from the web viewer "[PASS] output".
"""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxsel.errors import InputError, naming
from jaxsel.formats.logs.promptfoo import (
    Candidate,
    Result,
    candidate_of,
    metrics_of,
    without_reason,
)
from jaxsel.formats.logs.tool_rows import FAILED, Record
from jaxsel.formats.tables.files import delimited_rows
from jaxsel.formats.tables.table import fold

_GROUP = ["status", "score", "named_scores"]
_OF_A_GRADER = {"grader_reason", "comment"}
_STATUS = re.compile(r"\[(PASS|FAIL|ERROR)\](?: |$)")
_CELL = re.compile(r"\[(PASS|FAIL|ERROR)\] \((-?\d+\.\d\d)(?:, (.*?\d))?\)(?:\s\n?|$)(.*)", re.S)
_REASON = re.compile(r"(.*?)\n{0,2}^(?:Pass|Fail) Reason: ?((?:(?!^\w{4} Reason:).)*)", re.S | re.M)
_DEFUSED = re.compile(r"^'(?=\s*[=@+-])")

Outcome = tuple[str, dict[str, Any]]  # an output and its metrics


def recognises(first: Record) -> bool:
    names = set(map(fold, first))
    if names >= set(_GROUP) or names >= _OF_A_GRADER:
        return True
    cells = (cell for heading, cell in first.items() if heading.startswith(("[", "{")))
    return any(isinstance(cell, str) and _STATUS.match(cell) for cell in cells)


def parse(file: Path, first: Record) -> list[Result]:
    header, rows = delimited_rows(file)
    names = list(map(fold, header))
    starts = [n for n in range(len(header)) if names[n + 1 : n + 4] == _GROUP]
    has_groups = bool(starts)
    if not has_groups:
        starts = [n for n in range(len(header)) if any(_STATUS.match(row[n]) for _, row in rows)]
    others = {name for n, name in enumerate(names) if name and n not in starts} - _OF_A_GRADER
    has_late_variables = not has_groups and starts[:1] == [0] and others
    if (rows and not starts) or has_late_variables:
        raise InputError(
            "the variables must come first, and then each prompt's results. Keep the columns in "
            "the order in which promptfoo wrote them."
        )
    candidates = [_candidate(header[start]) for start in starts]
    results = []
    for number, cells in rows:
        shown = dict(zip(header, map(_undefused, cells[: starts[0]]), strict=False))
        variables = {name: text for name, text in shown.items() if name not in ("", "Description")}
        test = (variables, shown.get("Description"))
        for column, (start, end) in enumerate(zip(starts, [*starts[1:], None], strict=True)):
            if any(own := cells[start:end]):
                group = dict(zip(["output", *names[start + 1 : end]], own, strict=True))
                with naming(f"row {number}"):
                    outcome = _of_group(group) if has_groups else _of_cell(group)
                results.append(Result(column, candidates[column], test, variables, *outcome))
    return results


def _candidate(heading: str) -> Candidate:
    if heading.startswith('{"raw"'):
        return candidate_of(json.loads(heading))
    parts = re.fullmatch(r"\[(.*?)\] (.*)", heading, re.S)
    return Candidate(*parts.groups()) if parts else Candidate("", heading)


def _of_group(group: Mapping[str, str]) -> Outcome:
    status, reason = group["status"].strip().upper(), group.get("grader_reason", "")
    if status == "ERROR":
        return FAILED, {}
    if status not in ("PASS", "FAIL"):
        raise InputError(f"the status {group['status']!r} is not PASS, FAIL or ERROR.")
    named = json.loads(group["named_scores"].strip() or "{}")
    output = _undefused(group["output"]).removeprefix(f"{reason}\n---\n")
    return output, metrics_of(_number(group["score"]), status == "PASS", named, reason.strip())


def _of_cell(group: Mapping[str, str]) -> Outcome:
    cell = group["output"].replace("\r\n", "\n").lstrip()
    if not (mark := _STATUS.match(cell)):
        raise InputError(f"{cell[:40]!r} does not start with [PASS], [FAIL] or [ERROR].")
    if "grader_reason" in group or not (parts := _CELL.fullmatch(cell)):
        score = "1" if mark[1] == "PASS" else "0"
        said = {"output": cell[mark.end() :], "status": mark[1], "score": score}
        return _of_group({**group, **said, "named_scores": ""})
    status, score, listed, text = parts.groups()
    graded = _REASON.fullmatch(text)
    # The oldest versions mark an error as FAIL, but give no reason for it.
    if status == "ERROR" or (status == "FAIL" and not graded):
        return FAILED, {}
    output, reason = graded.groups() if graded else (text, "")
    named = dict(re.findall(r"(?:^|, )(.+?): (-?\d+\.\d\d)", listed or ""))
    output = output if status == "PASS" else without_reason(output, reason)
    return output, metrics_of(float(score), status == "PASS", named, reason.strip())


def _number(text: str) -> float | None:
    """A spreadsheet may have saved a score with a decimal comma."""
    try:
        return float(text.replace(",", ".")) if text.strip() else None
    except ValueError as error:
        raise InputError(f"the score {text!r} is not a number.") from error


def _undefused(cell: str) -> str:
    """promptfoo marks as text what a spreadsheet would run."""
    return _DEFUSED.sub("", cell)
