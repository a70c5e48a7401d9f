"""The one way in for a collection: by name, from files, from arrays or from a data frame."""

import contextlib
import dataclasses
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import Any

from jaxsel.data.catalogue import BUILT, CATALOGUE, data_folder, fetch_command, find, stand_in_note
from jaxsel.data.collection import Collection
from jaxsel.data.simulated import generate
from jaxsel.data.stand_ins import STAND_INS
from jaxsel.errors import InputError, unknown_name
from jaxsel.formats.arguments import listed
from jaxsel.formats.build.arrays import KEYS, OUTPUTS, from_arrays
from jaxsel.formats.build.graded import GRADED_KEYS, from_graded_arrays, holds_grades, read_scale
from jaxsel.formats.build.vote_counts import from_vote_counts
from jaxsel.formats.columns.class_maps import ClassMap, read_class_map
from jaxsel.formats.exchange.answers import read_answers
from jaxsel.formats.hints import Hints
from jaxsel.formats.limits import UNLIMITED, Limits, SizeCheck
from jaxsel.formats.sources import for_metric, from_table, read, with_hints
from jaxsel.formats.tables.table import Table, as_text
from jaxsel.kinds.registry import METRICS, metric_meant

PathLike = str | os.PathLike[str]


def load(
    source: Any,
    *,
    id: str | None = None,
    models: Sequence[str] = (),
    ignore: Sequence[str] = (),
    label_column: str | None = None,
    class_map: ClassMap | None = None,
    logged_metric: Sequence[str] = (),
    filter: Sequence[str] = (),
    metric: str | None = None,
    positive: str | int | None = None,
    threshold: float | None = None,
    grade: str | tuple[float, float] | None = None,
    judge_column: str | None = None,
    prefer: bool = False,
    normalise: bool = True,
    score: Callable[[str, str], float] | None = None,
    scale: str | tuple[float, float] | None = None,
) -> Collection:
    """Loads a collection of predictions, and checks it. docs/reference/data.md has the forms.

    Args:
        source: A name in the catalogue or in `$JAXSEL_DATA`; the path of a table, an .npz file or
            a folder; a list of such paths, which are joined on their ids; a data frame; an array
            [items, models]; or a dict of the arrays that an .npz file may hold.
        id: The column of item ids, if it is not item_id or id.
        models: The only columns that are models.
        ignore: Columns that are not models.
        label_column: The column of true labels, if it is not label. With `grade`, that of scores.
        class_map: `{model: {its class: the common class}}`, or a file that holds one.
        logged_metric: The metric that decides, in the logs of an evaluation tool.
        filter: The filter whose answers count, in logs of lm-evaluation-harness.
        metric: The metric that you will choose by. With mae or rmse, numbers are a regression's.
        positive: The class that a model's score is of.
        threshold: The lowest score that predicts the positive class, if it is not 0.5.
        grade: The lowest and the highest grade, as `(1, 5)`, if the source holds outputs to grade.
        judge_column: With `grade`, the column or the logged metric with a judge's scores.
        prefer: Whether the source holds outputs to vote on, two at a time.
        normalise: Whether a metric on texts first evens out case and punctuation, in its way.
        score: In the place of a metric, `(output, reference) -> number`. Higher is better.
        scale: The lowest and the highest such number, if not 0 and 1.

    Warns:
        If a simulated collection stands in for a real one, or a column may have been misread.
    """
    hints = Hints(
        id=id,
        models=_names("models", models),
        ignore=_names("ignore", ignore),
        label_column=label_column,
        judge_column=judge_column,
        class_map=read_class_map(class_map),
        logged_metric=_names("logged_metric", logged_metric),
        filter=_names("filter", filter),
        metric=METRICS.get(
            metric_meant(metric, score, prefer) if metric or score or prefer else ""
        ),
        positive=None if positive is None else as_text(positive),
        threshold=threshold,
        grade=None if grade is None else read_scale(grade),
        normalises=bool(normalise),
        score=score,
        scale=None if scale is None else read_scale(scale),
    )
    return load_within(UNLIMITED, source, hints)


def load_within(limits: Limits, source: Any, hints: Hints) -> Collection:
    """Does the work of `load`, and refuses a source that is past the limits before reading it."""
    hints.require_usable_judge()
    if isinstance(source, Iterator | Set):  # such as the paths that `glob` gives
        source = listed("source", source)
    is_name = isinstance(source, str) and source.isidentifier()
    if is_name and (source in CATALOGUE or not Path(source).exists()):
        collection = by_name(source)
        if note := stand_in_note(collection):
            warnings.warn(note, stacklevel=3)
        collection = for_metric(with_hints(collection, hints), hints)
    elif isinstance(source, str | os.PathLike):
        collection = read(Path(source).expanduser(), hints=hints, limits=limits)
    elif isinstance(source, list | tuple) and source and isinstance(source[0], str | os.PathLike):
        collection = read(*(Path(path).expanduser() for path in source), hints=hints, limits=limits)
    elif hasattr(source, "columns"):
        SizeCheck(limits, hints).table(_first_row(source))(len(source))
        numbered = [str(name) for name in source.columns if not isinstance(name, str)]
        hints = dataclasses.replace(hints, known_models=[*hints.known_models, *numbered])
        collection = for_metric(from_table("collection", Table.from_frame(source), hints), hints)
    elif isinstance(source, Mapping) and "wins" in source:
        collection = from_vote_counts("collection", source)
    elif isinstance(source, Mapping) and holds_grades(source, hints):
        if strays := [key for key in source if key not in GRADED_KEYS]:
            raise unknown_name("key", str(strays[0]), GRADED_KEYS)
        for key in ("scores", "outputs"):
            SizeCheck(limits, hints).outputs(getattr(source.get(key), "shape", ()))
        collection = from_graded_arrays("collection", source, hints.grade)
        collection = for_metric(with_hints(collection, hints), hints)
    else:
        arrays = source if isinstance(source, Mapping) else {"predictions": source}
        if strays := [key for key in arrays if key not in KEYS]:
            raise unknown_name("key", str(strays[0]), KEYS)
        for key in OUTPUTS:
            SizeCheck(limits, hints).shape(getattr(arrays.get(key), "shape", ()))
        collection = for_metric(with_hints(from_arrays("collection", arrays, hints), hints), hints)
    for note in collection.notes:
        warnings.warn(note, stacklevel=3)
    return collection


def with_label_file(hints: Hints, path: PathLike) -> Hints:
    """Adds what a file of labels says about the predictions: it can name the classes of scores."""
    answers = []
    # Whatever is wrong with the file is reported when its labels are taken in.
    with contextlib.suppress(InputError, OSError):
        label_columns = [*filter(None, [hints.label_column]), "label"]
        answers = read_answers(Path(path).expanduser(), label_columns, [hints.id or "id"])
    labels = dict.fromkeys(
        label for answer in answers if not answer.is_rejected for label in answer.labels
    )
    return dataclasses.replace(hints, has_label_file=True, given_labels=list(labels))


def _names(argument: str, given: Any) -> list[str]:
    return list(map(str, listed(argument, given)))


def _first_row(frame: Any) -> dict[str, str]:
    return {str(name): str(next(iter(frame[name]), "")) for name in frame.columns}


def by_name(name: str) -> Collection:
    """The stored collection of this name, or else its simulated stand-in."""
    if path := find(name):
        collection = read(path)
        if name in CATALOGUE:
            return dataclasses.replace(collection, default_pool_size=CATALOGUE[name].pool_size)
        return collection
    if name in STAND_INS:
        return generate(name, STAND_INS[name])
    if name in CATALOGUE or name in BUILT:
        raise InputError(f"{name} is not in {data_folder()}. Get it with: {fetch_command(name)}")
    raise unknown_name("dataset", name, [*CATALOGUE, *BUILT])
