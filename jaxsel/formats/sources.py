"""Reads any mix of tables, arrays and logs into one collection."""

import contextlib
import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from jaxsel.data.collection import Collection
from jaxsel.errors import InputError, first_few, naming
from jaxsel.formats import array_files
from jaxsel.formats.build import graded, output_rows, ranks, texts, wide
from jaxsel.formats.build.arrays import as_numbers
from jaxsel.formats.build.collections import combine
from jaxsel.formats.build.probabilities import at_thresholds, positive_among
from jaxsel.formats.columns import outputs
from jaxsel.formats.columns.lookalikes import require_no_votes
from jaxsel.formats.columns.parts import MODEL, by_model, is_long, joined
from jaxsel.formats.columns.score_headings import gathered
from jaxsel.formats.hints import Hints
from jaxsel.formats.limits import UNLIMITED, Limits, SizeCheck
from jaxsel.formats.logs import inspect_logs, lm_eval, lm_eval_files, lm_eval_outputs, tool_files
from jaxsel.formats.logs.logged_scores import scored_rows
from jaxsel.formats.tables import trainer_folders
from jaxsel.formats.tables.files import (
    OTHER_SPREADSHEETS,
    is_table,
    model_names,
    read_json,
    read_table,
    row_counts_in,
    stem,
)
from jaxsel.formats.tables.table import Table


@dataclasses.dataclass
class _Found:
    """The files behind the paths that a user gave, by kind."""

    tables: list[Path] = dataclasses.field(default_factory=list)
    arrays: list[Path] = dataclasses.field(default_factory=list)
    columns: list[Path] = dataclasses.field(default_factory=list)  # an .npy file for each model
    logs: list[Path] = dataclasses.field(default_factory=list)
    inspect_logs: list[Path] = dataclasses.field(default_factory=list)
    of_tools: list[tool_files.ToolFile] = dataclasses.field(default_factory=list)
    passed_over: list[Path] = dataclasses.field(default_factory=list)


def read(*paths: Path, hints: Hints | None = None, limits: Limits = UNLIMITED) -> Collection:
    """Reads a collection, and names it after its file. Several sources are joined on their ids."""
    hints = hints or Hints()
    hints.require_usable_judge()
    if len(paths) > 1:
        return _read(paths[0].resolve().parent.name, paths, hints, limits)
    (path,) = paths
    with naming(path):
        name = path.resolve().name if path.is_dir() else stem(path)
        return _read(name, paths, hints, limits)


def from_table(name: str, table: Table, hints: Hints) -> Collection:
    """Makes a collection of one table, wide or long."""
    require_no_votes(table, hints)
    if hints.wants_texts:
        return texts.joined(name, {name: table}, hints)
    if hints.grade:
        return output_rows.joined(name, outputs.rows_in(table, hints), hints)
    return outputs.advised([table], hints, lambda: _of_classes(name, table, hints))


def _of_classes(name: str, table: Table, hints: Hints) -> Collection:
    if is_long(table, hints):
        return _joined(name, by_model(table, hints), {}, hints)
    table = gathered(table, hints)
    hints.require_among(table.columns)
    return wide.from_table(name, table, hints.about(table.columns))


def with_hints(collection: Collection, hints: Hints) -> Collection:
    """Picks the models of a collection that came as arrays, and renames their classes."""
    if collection.names_firsts:
        return graded.with_picked_models(collection, hints)
    if hints.models or hints.ignore or hints.class_map or hints.label_column or hints.id:
        return _joined(collection.name, {}, {collection.name: collection}, hints)
    return collection


def for_metric(collection: Collection, hints: Hints) -> Collection:
    """Applies the hints that concern a whole collection, whichever sources it came from."""
    collection = dataclasses.replace(collection, reading=hints.recorded_in(collection.reading))
    if hints.wants_texts and not collection.holds:
        raise InputError(f"the metric {hints.metric_name} takes tables of the models' texts.")
    if (hints.scale and not hints.score and not hints.remembered) or (
        not hints.normalises and not hints.wants_texts
    ):
        raise InputError("scale is for a score of your own, and normalise for metrics on texts.")
    if collection.holds:
        return collection
    if hints.grade and not collection.is_graded:
        raise InputError("--grade takes arrays named outputs or scores, and these are predictions.")
    if collection.is_graded:
        if hints.wants_numbers or hints.expects_scores or hints.class_map:
            raise InputError(
                "graded outputs are compared by their mean score, so --metric, --positive, "
                "--threshold and --class-map do not apply."
            )
        return collection
    if hints.wants_numbers:
        collection = as_numbers(collection)
        if not collection.is_numeric:
            raise InputError(
                f"the metric {hints.metric_name} needs numbers, not the classes "
                f"{first_few(collection.class_names)}."
            )
    elif hints.metric and collection.is_numeric:
        collection.require_classes(f"the metric {hints.metric_name}")
    if hints.positive is not None:
        collection.require_classes("--positive")
        positive_among(
            [*collection.class_names, *hints.classes, *hints.given_labels], hints.positive
        )
    # The probabilities of many classes may lie on disk, and are never out of range.
    may_need_scaling = collection.num_classes == 2 or isinstance(
        collection.probabilities, np.ndarray
    )
    if hints.wants_ranks and collection.probabilities is not None and may_need_scaling:
        collection = ranks.scaled(collection, _ranked_class(collection, hints))
    if threshold := hints.typed("threshold"):
        thresholds = np.full(collection.num_models, threshold)
        return at_thresholds(collection, hints.positive, thresholds)
    return collection


def _ranked_class(collection: Collection, hints: Hints) -> int:
    with contextlib.suppress(InputError):  # only the labels may have the positive class
        if (positive := positive_among(collection.class_names, hints.positive)) is not None:
            return positive
    return collection.num_classes - 1


def _read(name: str, paths: Sequence[Path], hints: Hints, limits: Limits) -> Collection:
    found = _find(paths, wants_grades=bool(hints.grade))
    if found.inspect_logs and not hints.grade:
        raise InputError("Inspect's logs need the scale of their scores, as in --grade 0:1.")
    tool_files.require_scale(found.of_tools, hints)
    num_graded_logs = len(found.inspect_logs) + len(found.of_tools)
    if not found.logs:
        logged_metric = hints.logged_metric if num_graded_logs else hints.typed("logged_metric")
        hints = dataclasses.replace(hints, logged_metric=logged_metric or ())
    if (hints.typed("filter") or (hints.logged_metric and not num_graded_logs)) and not found.logs:
        raise InputError(
            "--logged-metric and --filter are for the logs of lm-evaluation-harness, and the "
            "first also for those of Inspect, promptfoo, DeepEval and Ragas."
        )
    logged_models = set(lm_eval_files.model_names(found.logs).values()) if found.logs else set()
    num_sources = len(found.tables) + len(found.arrays) + bool(found.columns) + len(logged_models)
    check = SizeCheck(limits, hints, other_sources=num_sources - 1)
    check.shape((0, 1))

    for path, _, first_record in found.of_tools if not (hints.models or hints.ignore) else ():
        with _naming_among(path, paths):  # Each line but a header has at least one output.
            for num_lines in row_counts_in(path, len(first_record)):
                limits.require(0, 0, outputs=num_lines - 1)

    tables, collections, keeps_lists = {}, {}, bool(hints.metric and hints.metric.reads_lists)
    for path in found.arrays:
        with _naming_among(path, paths):
            collections[str(path)] = array_files.read_arrays(path, hints, check)
    if found.columns:
        collections["the .npy files"] = array_files.read_columns(
            name, found.columns, hints, check.shape
        )
    has_graded_arrays = any(collection.is_graded for collection in collections.values())
    if collections and (hints.grade or has_graded_arrays) and num_sources + num_graded_logs > 1:
        raise InputError("arrays cannot be joined with other sources as graded outputs.")
    if found.logs and not hints.grade:
        collections["the logs"] = lm_eval.read_logs(name, found.logs, hints)
    for path, model in model_names(found.tables).items():
        with _naming_among(path, paths):
            tables[model] = read_table(path, check.table, bool(hints.grade), keeps_lists)
            require_no_votes(tables[model], hints)

    if len(paths) == len(tables) == 1 and not paths[0].is_dir():
        collection = from_table(name, next(iter(tables.values())), hints)
    elif len(collections) == 1 and not tables:
        collection = with_hints(next(iter(collections.values())), hints)
    elif hints.wants_texts and not collections:
        collection = texts.joined(name, tables, hints)
    elif hints.grade:
        collection = _of_outputs(name, tables, found, hints, paths)
    else:
        collection = outputs.advised(
            tables.values(),
            hints,
            lambda: _joined(name, _long_ones_split(tables, hints), collections, hints),
        )
    num_outputs = collection.num_items * collection.num_models if collection.is_graded else 0
    limits.require(collection.num_items, collection.num_models, outputs=num_outputs)
    if found.passed_over:
        note = (
            f"Not read: {first_few([path.name for path in found.passed_over], 10)}. Beside tables, "
            "an .npz file or a folder must be given by its name. Save any other predictions as "
            "CSV, JSON Lines or .xlsx."
        )
        collection = dataclasses.replace(collection, notes=(*collection.notes, note))
    return for_metric(collection, hints)


def _of_outputs(
    name: str, tables: Mapping[str, Table], found: _Found, hints: Hints, paths: Sequence[Path]
) -> Collection:
    tasks, notes = inspect_logs.read_tasks(found.inspect_logs)
    if found.logs:
        for task, logged in lm_eval_outputs.read_tasks(found.logs, hints).items():
            tasks.setdefault(task, []).extend(logged)
    of_tools, tool_notes = tool_files.read_tasks(
        found.of_tools, hints, lambda file: _naming_among(file, paths)
    )
    tasks, notes = tasks | of_tools, notes + tool_notes
    scored = scored_rows(tasks, tool_files.with_label_column(hints, of_tools))
    parts = [
        tool_files.annotated(rows, task) if task in of_tools else rows
        for task, rows in zip(tasks, scored, strict=True)
    ]
    is_alone = len(tables) == 1 and not tasks
    for model, table in tables.items():
        with naming(model):
            parts += outputs.rows_in(table, hints, None if is_alone else model)
    collection = output_rows.joined(name, parts, hints)
    return dataclasses.replace(collection, notes=(*dict.fromkeys(notes), *collection.notes))


def _naming_among(file: Path, paths: Sequence[Path]) -> contextlib.AbstractContextManager[None]:
    """Names a file in messages, unless it is the only path, which `read` names already."""
    return contextlib.nullcontext() if list(paths) == [file] else naming(file)


def _find(paths: Sequence[Path], wants_grades: bool) -> _Found:
    found = _Found()
    for path, times in Counter(path.resolve() for path in paths).items():
        if times > 1:
            raise InputError(f"{path} is given twice.")
    for path in paths:
        if path.is_dir() and array_files.holds_arrays(path):
            found.arrays.append(path)
        elif logs := lm_eval_files.logs_in(path):
            found.logs += logs
        elif (wants_grades or not path.is_dir()) and (logs := inspect_logs.logs_in(path)):
            found.inspect_logs += logs
        elif of_tools := tool_files.among([path], wants_grades):
            found.of_tools += of_tools
        elif path.is_dir():
            files = sorted(path.glob("[!.~]*"))
            # A JSON file must be parsed to be known, so beside predictions it is not looked at.
            beside = [] if wants_grades else list(filter(is_table, files))
            of_tools = tool_files.among(beside or files, wants_grades)
            found.of_tools += of_tools
            files = [file for file in files if file not in {own.path for own in of_tools}]
            archives = [file for file in files if file.suffix.lower() == ".npz"]
            sheets = [file for file in files if file.suffix.lower() in OTHER_SPREADSHEETS]
            tables = list(filter(is_table, files))
            of_trainers, others = trainer_folders.predictions_in(path, tables, bool(archives))
            if of_trainers:
                found.tables += of_trainers
                found.passed_over += others
            elif tables or of_tools:
                found.tables += tables
                found.passed_over += [f for f in files if not is_table(f) and f.suffix != ".md"]
            elif archives or sheets:
                found.arrays += archives
                found.tables += sheets  # Reading one says what to save it as.
            elif columns := [file for file in files if file.suffix.lower() == ".npy"]:
                found.columns += columns
            elif logs := inspect_logs.logs_in(path):
                found.inspect_logs += logs
            else:
                has_folders = any(map(Path.is_dir, files))
                with _naming_among(path, paths):
                    raise InputError(
                        "the folder holds no predictions: no table, no .npz or .npy file, no "
                        "manifest.json, and no samples_*.jsonl of lm-evaluation-harness."
                        + (f" To read its folders, give {path / '*'}." if has_folders else "")
                    )
        elif wants_grades and path.suffix.lower() == ".json":
            with _naming_among(path, paths):
                read_json(path)  # which says so if it is broken
                raise InputError(
                    "it is no result of promptfoo, DeepEval or Inspect. Save other outputs as CSV "
                    "or JSON Lines, under a name that ends in .csv or .jsonl."
                )
        elif is_table(path) or path.suffix.lower() in (".gz", ".json", *OTHER_SPREADSHEETS):
            found.tables.append(path)
        elif path.suffix.lower() == ".npy":
            found.columns.append(path)
        else:
            found.arrays.append(path)
    return found


def _long_ones_split(tables: Mapping[str, Table], hints: Hints) -> dict[str, Table]:
    parts: dict[str, Table] = {}
    for name, table in tables.items():
        own = {name: table}
        model = table.find(*MODEL)
        if model and is_long(table, hints) and len(table.columns[model].values) > 1:
            with naming(name):
                own = by_model(table, hints)
        if repeated := [model for model in own if model in parts]:
            raise InputError(f"two files have a model named {repeated[0]!r}. Rename one.")
        parts |= own
    return parts


def _joined(
    name: str, tables: Mapping[str, Table], collections: Mapping[str, Collection], hints: Hints
) -> Collection:
    """Joins the tables into one, and then that with the collections, which the hints mend too."""
    tables = dict(tables)
    for key, table in tables.items():
        with naming(key):
            tables[key] = gathered(table, hints)
    names = [*tables, *(column for table in tables.values() for column in table.columns)]
    for collection in collections.values():
        names += collection.model_names
        names += [] if collection.labels is None else ["label"]
    hints.require_among(dict.fromkeys(names))

    sources = dict(collections)
    if tables:
        together = joined(tables, hints, [other.item_ids for other in collections.values()])
        key = ", ".join(list(tables)[:3])
        if together.has_models or not collections:
            made = wide.from_table(name, together.table, together.hints)
            sources[key] = dataclasses.replace(made, notes=(*made.notes, *together.notes))
        else:
            sources[key] = wide.labels_only(name, together.table, together.hints)
        if not collections:
            return sources[key]
    return combine(name, sources, dict.fromkeys(collections, hints))
