"""promptfoo's CSV: a row for each test, with its variables and then each candidate's result.

A result is a group of columns. In older versions it is one cell: "[PASS] (1.00) output".
"""

import json
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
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

_GROUP = ["Status", "Score", "Named Scores"]
_CELL = re.compile(r"\[(PASS|FAIL|ERROR)\] \((-?\d+\.\d\d)(?:, (.*?\d))?\)(?:\s\n?|$)(.*)", re.S)
_REASON = re.compile(r"(.*?)\n{0,2}^(?:Pass|Fail) Reason: ?((?:(?!^\w{4} Reason:).)*)", re.S | re.M)
_DEFUSED = re.compile(r"^'(?=\s*[=@+-])")

Outcome = tuple[str, dict[str, Any]]  # an output and its metrics


def recognises(first: Record) -> bool:
    if set(_GROUP) <= first.keys():
        return True
    cells = (cell for heading, cell in first.items() if heading.startswith(("[", "{")))
    return any(isinstance(cell, str) and _CELL.match(cell) for cell in cells)


def parse(file: Path, first: Record) -> list[Result]:
    header, rows = delimited_rows(file)
    starts = [n for n in range(len(header)) if header[n + 1 : n + 4] == _GROUP]
    has_groups = bool(starts)
    if not has_groups:
        starts = [n for n in range(len(header)) if any(_CELL.match(row[n]) for _, row in rows)]
    candidates = [_candidate(header[start]) for start in starts]
    inputs = [tuple(map(_undefused, cells[: starts[0]])) for _, cells in rows]
    # --repeat repeats every test alike. Further rows with the same inputs have other assertions.
    repeats, seen = math.gcd(*Counter(inputs).values()), Counter[tuple[str, ...]]()
    results = []
    for (number, cells), texts in zip(rows, inputs, strict=True):
        shown = dict(zip(header, texts, strict=False))
        variables = {name: text for name, text in shown.items() if name not in ("", "Description")}
        test = (variables, [shown.get("Description"), seen[texts] // repeats])
        seen[texts] += 1
        for column, (start, end) in enumerate(zip(starts, [*starts[1:], None], strict=True)):
            if any(own := cells[start:end]):
                with naming(f"row {number}"):
                    outcome = _of_group(header[start:end], own) if has_groups else _of_cell(own[0])
                results.append(Result(column, candidates[column], test, variables, *outcome))
    return results


def _candidate(heading: str) -> Candidate:
    if heading.startswith('{"raw"'):
        return candidate_of(json.loads(heading))
    parts = re.fullmatch(r"\[(.*?)\] (.*)", heading, re.S)
    return Candidate(*parts.groups()) if parts else Candidate("", heading)


def _of_group(headings: Sequence[str], cells: Sequence[str]) -> Outcome:
    group: Mapping[str, str] = dict(zip(headings, cells, strict=True))
    status, reason = group["Status"].strip().upper(), group.get("Grader Reason", "")
    if status == "ERROR":
        return FAILED, {}
    if status not in ("PASS", "FAIL"):
        raise InputError(f"the status {group['Status']!r} is not PASS, FAIL or ERROR.")
    named = json.loads(group["Named Scores"].strip() or "{}")
    output = _undefused(cells[0]).removeprefix(f"{reason}\n---\n")
    return output, metrics_of(_number(group["Score"]), status == "PASS", named, reason.strip())


def _of_cell(cell: str) -> Outcome:
    if not (parts := _CELL.fullmatch(cell.replace("\r\n", "\n"))):
        raise InputError(f"{cell[:40]!r} does not start as a result does, with [PASS] (1.00).")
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
    if text.strip() and not re.fullmatch(r"\s*-?\d*([.,]\d\d?)?0*\s*", text):
        raise InputError(f"the score {text!r} is not a number with up to two decimals.")
    return float(text.replace(",", ".")) if text.strip() else None


def _undefused(cell: str) -> str:
    """promptfoo marks as text what a spreadsheet would run."""
    return _DEFUSED.sub("", cell)
