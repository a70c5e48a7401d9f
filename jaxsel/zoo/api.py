"""`jaxsel.collect`: from models and inputs to a collection."""

import dataclasses
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import Any

from jaxsel import loader
from jaxsel.data.collection import Collection
from jaxsel.formats.arguments import listed
from jaxsel.formats.columns.class_maps import ClassMap, read_class_map
from jaxsel.formats.hints import Hints
from jaxsel.formats.tables.table import as_text
from jaxsel.zoo.collector import Collector
from jaxsel.zoo.inputs import Inputs, read_inputs


def collect(
    models: Sequence[str] | Mapping[str, Any],
    inputs: Any,
    out: loader.PathLike,
    *,
    ids: Sequence[Any] | None = None,
    labels: Sequence[Any] | None = None,
    classes: Sequence[Any] = (),
    class_map: ClassMap | None = None,
    embed: Any = None,
    batch_size: int = 32,
    resume: bool = False,
    trust_remote_code: bool = False,
) -> Collection:
    """Runs classifiers over the inputs, and stores their predictions as a collection.

    Args:
        models: Hub names or folders, or a dict from names to any of those, scikit-learn estimators
            and functions. A function takes a batch, and returns a label for each input, or a
            `{class: probability}` for each, or an array with a column for each of `classes`.
        inputs: The path of a table of texts or of a folder of images; or a list, array or frame.
        out: The collection's folder. Models that were collected into it on the same inputs stay.
        ids: An id for each input.
        labels: The true class of each input, if they are known.
        classes: The classes, by default the first model's. Zero-shot models choose among them.
        class_map: `{model: {its class: the common class}}`, or a file of that.
        embed: A hub name or a function that gives the embeddings, which QDD needs.
        batch_size: How many inputs a model is given at a time.
        resume: Also reuses the stored batches of Python objects, which only their names identify.
        trust_remote_code: Lets a hub model run the code that it comes with.

    Warns:
        UserWarning: For each model that fails and each image that cannot be read. They are left
            out of the collection.
    """
    if isinstance(inputs, Iterator | Set):
        inputs = listed("inputs", inputs, is_ordered=True)
    if isinstance(inputs, str | os.PathLike):
        found = read_inputs(Path(inputs).expanduser(), None, Hints())
    elif isinstance(inputs, list | tuple) and all(isinstance(value, str) for value in inputs):
        found = Inputs(kind="text", values=list(inputs))
    else:
        found = Inputs(kind="other", values=inputs)
    if ids is not None:
        found = dataclasses.replace(
            found, ids=list(map(as_text, listed("ids", ids, is_ordered=True)))
        )
    if labels is not None:
        found = dataclasses.replace(
            found, labels=list(map(as_text, listed("labels", labels, is_ordered=True)))
        )
    if not isinstance(models, Mapping):
        models = {str(name): str(name) for name in listed("models", models)}
    collector = Collector(
        inputs=found,
        out=Path(out).expanduser(),
        classes=[
            as_text(name)
            for name in listed("classes", classes, is_ordered=isinstance(classes, str))
        ],
        class_map=read_class_map(class_map),
        batch_size=batch_size,
        resume=resume,
        trust_remote_code=trust_remote_code,
    )
    collection = collector.collect(dict(models), embed)
    for problem in collector.problems:
        warnings.warn(problem, stacklevel=2)
    return collection
