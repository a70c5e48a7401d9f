"""What the readers of other tools' files share: texts, ids and names."""

import hashlib
import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from jaxsel.formats.logs.lm_eval_files import mended
from jaxsel.formats.logs.logged_scores import Logged

Record = Mapping[str, Any]
Read = tuple[list[Logged], list[str]]
"""The outputs in one tool's files, and notes for the user."""

FAILED = "[error]"
"""The output of a request that failed. The error's own text may name the model to a grader."""

_LONGEST_PLAIN_ID = 60


def text_of(value: Any) -> str:
    if value is None or isinstance(value, str):
        return mended(value or "")
    return mended(json.dumps(value, ensure_ascii=False))


def item_ids(tests: Sequence[tuple[Record, Any]]) -> list[str]:
    """Ids that depend on content alone, since each run may order its tests in its own way.

    A test is its inputs, and what else tells it from another test with the same inputs.
    """
    ids = [_id_of(inputs) for inputs, _ in tests]
    marks = [_digest(rest) for _, rest in tests]
    marks_of = defaultdict[str, set[str]](set)
    for item, mark in zip(ids, marks, strict=True):
        marks_of[item].add(mark)
    return [
        f"{item} ~{mark}" if len(marks_of[item]) > 1 else item
        for item, mark in zip(ids, marks, strict=True)
    ]


def with_duplicates_apart(items: Sequence[str]) -> list[str]:
    """One candidate's ids. Repeats repeat every test alike, so any further copy is a new item."""
    repeats, seen = math.gcd(*Counter(items).values()), Counter[str]()
    distinct = []
    for item in items:
        copy = seen[item] // repeats + 1
        distinct.append(f"{item} ({copy})" if copy > 1 else item)
        seen[item] += 1
    return distinct


def numbered(names: Iterable[str]) -> list[str]:
    """A name that comes again becomes "name (2)"."""
    seen = Counter[str]()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(f"{name} ({seen[name]})" if seen[name] > 1 else name)
    return distinct


def reversal_note(metric: str) -> str:
    return f"Lower is better in {metric!r}, so as a score it is taken from 1."


def _id_of(inputs: Record) -> str:
    texts = {name: text for name in sorted(inputs) if (text := text_of(inputs[name]).strip())}
    line = " ".join(" ".join(texts.values()).split())
    if list(texts.values()) == [line] and len(line) <= _LONGEST_PLAIN_ID:
        return line
    return f"{line[: _LONGEST_PLAIN_ID // 2]} ~{_digest(texts)}".strip()


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
