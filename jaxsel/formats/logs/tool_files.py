"""Tells which evaluation tool wrote a file, and has that tool's reader read it."""

import contextlib
import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxsel.errors import InputError, first_few
from jaxsel.formats.build.join import Rows
from jaxsel.formats.columns import roles
from jaxsel.formats.hints import Hints
from jaxsel.formats.logs import deepeval, mt_bench, openai_batch, promptfoo, promptfoo_csv, ragas
from jaxsel.formats.logs.logged_scores import Logged
from jaxsel.formats.logs.tool_rows import FAILED, Read, Record
from jaxsel.formats.tables.files import first_record
from jaxsel.formats.tables.table import as_text, find_name


class Tool(NamedTuple):
    name: str
    usual_scale: str
    combine: Callable[[Mapping[Path, Any]], Read]  # takes what `parse` made of each file
    usual_metric: str | None = None  # Without one, the user chooses among several.
    id_name: str | None = None


class Format(NamedTuple):
    tool: Tool
    recognises: Callable[[Record], bool]  # by a file's first record, which in JSON is all of it
    parse: Callable[[Path, Record], Any]


class ToolFile(NamedTuple):
    path: Path
    format: Format
    first_record: Record


_PROMPTFOO = Tool("promptfoo", "0:1", promptfoo.combine, "score")
_DEEPEVAL = Tool("DeepEval", "0:1", deepeval.combine)
_RAGAS = Tool("Ragas", "0:1", ragas.combine)
_MT_BENCH = Tool("MT-Bench", "1:10", mt_bench.combine, id_name="question_id")
_BATCH = Tool("OpenAI's Batch API", "1:5", openai_batch.combine, id_name="custom_id")
_FORMATS = (
    Format(_PROMPTFOO, promptfoo.recognises, promptfoo.parse),
    Format(_PROMPTFOO, promptfoo_csv.recognises, promptfoo_csv.parse),
    Format(_DEEPEVAL, deepeval.recognises, deepeval.parse),
    Format(_RAGAS, ragas.recognises, ragas.parse),
    Format(_MT_BENCH, mt_bench.recognises, mt_bench.parse),
    Format(_BATCH, openai_batch.recognises, openai_batch.parse),
)


def among(paths: Iterable[Path], wants_grades: bool) -> list[ToolFile]:
    """The files that one of the tools wrote. What is wrong with any other is said elsewhere."""
    # Without a scale, a table with Ragas's headings may well hold a classifier's predictions.
    formats = [form for form in _FORMATS if wants_grades or form.tool is not _RAGAS]
    found = []
    for path in paths:
        with contextlib.suppress(InputError, OSError):
            first = first_record(path)
            if form := next((form for form in formats if form.recognises(first)), None):
                found.append(ToolFile(path, form, first))
    return found


def require_scale(files: Sequence[ToolFile], hints: Hints) -> None:
    if files and not hints.grade:
        tool = files[0].format.tool
        raise InputError(
            f"the files of {tool.name} hold outputs that each get a grade. Give the scale, as in "
            f"--grade {tool.usual_scale}."
        )


def read_tasks(
    files: Sequence[ToolFile],
    hints: Hints,
    naming: Callable[[Path], contextlib.AbstractContextManager[None]],
) -> tuple[dict[str, list[Logged]], list[str]]:
    """Each tool's outputs, and notes for the user."""
    parsed = defaultdict[Tool, dict[Path, Any]](dict)
    for path, (tool, _, parse), first in files:
        with naming(path), _as_written_by(tool):
            parsed[tool][path] = parse(path, first)
            if not parsed[tool][path]:
                raise InputError("it holds no results.")
    tasks, notes = {}, []
    for tool, by_file in parsed.items():
        logged, own_notes = tool.combine(by_file)
        tasks[tool.name] = _as_hinted(logged, tool, hints)
        notes += own_notes
    return tasks, notes


def with_label_column(hints: Hints, tasks: Mapping[str, Sequence[Logged]]) -> Hints:
    """--label-column names the scores in any table, and so it does in these."""
    names = {n for logged in tasks.values() for row in logged for n in (*row.metrics, *row.details)}
    if hints.label_column and (metric := find_name(hints.label_column, names)):
        return dataclasses.replace(hints, logged_metric=[*hints.logged_metric, metric])
    return hints


def annotated(rows: Rows, task: str) -> Rows:
    """Adds what a tool's own ids are called, and notes on what has no grade."""
    ids = {f.tool.id_name: roles.ID for f in _FORMATS if f.tool.name == task and f.tool.id_name}
    return dataclasses.replace(rows, roles={**ids, **rows.roles}, notes=[*rows.notes, *_gaps(rows)])


def _gaps(rows: Rows) -> Iterator[str]:
    has_failed = rows.fields["outputs"] == FAILED
    is_unscored = np.isnan(rows.fields.get("scores", np.nan)) & ~has_failed
    gaps = {"failed on {}. A failure has no known grade.": has_failed}
    if "scores" in rows.fields:
        gaps["has no known score on {}."] = is_unscored
    for said, where in gaps.items():
        for model in dict.fromkeys(rows.models[where]):
            items = list(dict.fromkeys(rows.items[where & (rows.models == model)]))
            yield f"{model!r} {said.format(first_few(items, 5))}"


def _as_hinted(logged: Sequence[Logged], tool: Tool, hints: Hints) -> list[Logged]:
    """Applies --id and the usual metric, and gives every row the same details."""
    metrics = {name for row in logged for name in row.metrics}
    headings = {heading: "" for row in logged for heading in row.details}
    if key := hints.id and find_name(hints.id, [*headings, *metrics]):
        logged, headings = [_identified(row, key) for row in logged], headings | {key: ""}
    is_chosen = hints.logged_metric or any(
        find_name(typed, metrics) for typed in (hints.label_column, hints.judge_column) if typed
    )
    if (usual := tool.usual_metric) in metrics and not is_chosen:
        logged = [row._replace(metrics={usual: row.metrics.get(usual)}) for row in logged]
    return [row._replace(details={**headings, **row.details}) for row in logged]


def _identified(row: Logged, key: str) -> Logged:
    """In a table, a column of numeric ids has passed for a metric until now."""
    metrics = {name: value for name, value in row.metrics.items() if name != key}
    item = as_text(row.details.get(key) or row.as_written.get(key))
    if not item:
        raise InputError(f"--id: the item {row.item!r} has no {key}.")
    return row._replace(item=item, details={**row.details, key: item}, metrics=metrics)


@contextlib.contextmanager
def _as_written_by(tool: Tool) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"it is not as {tool.name} writes it ({error!r}).") from error
