"""Finds the logs of lm-evaluation-harness, names their models and parses their lines."""

import dataclasses
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from jaxsel.errors import InputError, first_few, naming
from jaxsel.formats.tables.files import json_lines, stem
from jaxsel.formats.tables.table import as_text

_PATTERNS = ("samples_*.jsonl", "samples_*.jsonl.gz")
_DATE = re.compile(r"_\d{4}-\d\d-\d\dT[\d.:-]+$")
# Older logs do not list their metrics, which are then all the fields but these.
_FIELDS = {"doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter", "metrics"}
_FIELDS |= {"doc_hash", "prompt_hash", "target_hash"}

Parsed = TypeVar("Parsed")


@dataclasses.dataclass(frozen=True, slots=True)
class Sample:
    """What one model answered on one document, under one filter."""

    doc_id: str
    doc_hash: str  # of the document's content, or empty in older logs
    filter: str
    target: str
    metrics: Mapping[str, Any]
    text: str  # The generated answer, if the task has no choices.
    choices: Sequence[str]
    log_likelihoods: Sequence[float]  # One for each choice.

    def answer(self, metric: str) -> str:
        """The generated text, or the number of the choice that counts under this metric."""
        if not self.choices:
            return self.text
        lengths = [1] * len(self.choices)
        if metric == "acc_norm":
            lengths = [len(choice) for choice in self.choices]
        elif metric == "acc_bytes":
            lengths = [len(choice.encode(errors="replace")) for choice in self.choices]
        return str(np.argmax(np.divide(self.log_likelihoods, np.maximum(lengths, 1))))

    def target_readings(self) -> set[str]:
        """The answers that the target may stand for: it may be a choice's number or its text."""
        if not self.choices:
            return {self.target}
        return {
            str(number)
            for number, choice in enumerate(self.choices)
            if self.target in (str(number), choice.strip())
        }


def logs_in(path: Path) -> list[Path]:
    """The logs in a folder at any depth, or the file itself if it is one."""
    if path.is_dir():
        found = (file for pattern in _PATTERNS for file in path.rglob(pattern))
        files = [f for f in found if not any(p[0] == "." for p in f.relative_to(path).parts)]
    else:
        files = [path] if any(map(path.match, _PATTERNS)) else []
    return sorted(filter(_is_log, files))


def files_by_task(files: Sequence[Path]) -> dict[str, dict[str, Path]]:
    """For each task, the file of each model. Every model must have every task once."""
    tasks: dict[str, dict[str, Path]] = defaultdict(dict)
    names = model_names(files)
    for file, model in names.items():
        if (earlier := tasks[_task_of(file)].setdefault(model, file)) != file:
            raise InputError(
                f"{model} has two runs of {_task_of(file)}: {earlier.name} and {file.name}. "
                "Move one of them away."
            )
    models = list(dict.fromkeys(names.values()))
    for task, by_model in tasks.items():
        if lacking := [model for model in models if model not in by_model]:
            raise InputError(
                f"there is no log of the task {task} for {first_few(lacking)}. Run it, or give "
                "only the files of the tasks that all models have."
            )
    return {task: {model: tasks[task][model] for model in models} for task in tasks}


def model_names(files: Sequence[Path]) -> dict[Path, str]:
    """Names each file's model after the level of folders that tells the models apart."""
    folders = {file: file.absolute().parent for file in files}
    root = Path(os.path.commonpath(list(folders.values())))
    below = {file: folder.relative_to(root).parts for file, folder in folders.items()}
    for level in range(min(map(len, below.values()))):
        runs = {(_task_of(file), parts[level]) for file, parts in below.items()}
        tasks, models = {task for task, _ in runs}, {model for _, model in runs}
        if len(runs) == len(files) == len(tasks) * len(models):
            return {file: parts[level] for file, parts in below.items()}
    return {
        file: "/".join(part for part in parts if part != _task_of(file)) or root.name
        for file, parts in below.items()
    }


def read_lines(file: Path, parse: Callable[[Mapping[str, Any]], Parsed]) -> list[Parsed]:
    with naming(f"{file.parent.name}/{file.name}"):
        try:
            samples = [parse(record) for record in json_lines(file)]
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"a line is not as the harness logs it ({error!r}).") from error
        if not samples:
            raise InputError("it is empty.")
    return samples


def require_same_documents(samples: Iterable[tuple[str, Sample]]) -> None:
    """A doc_id only counts the documents, so another version of a data set reuses it."""
    first: dict[str, tuple[str, str]] = {}
    for model, sample in samples:
        if sample.doc_hash:
            other, doc_hash = first.setdefault(sample.doc_id, (model, sample.doc_hash))
            if doc_hash != sample.doc_hash:
                raise InputError(
                    f"{other} and {model} got different documents as number {sample.doc_id}: the "
                    "doc_hash differs. Run them on the same version of the task and its data."
                )


def _is_log(file: Path) -> bool:
    """A table of predictions may have such a name too, but not with the harness's date."""
    if _DATE.search(stem(file)):
        return True
    with naming(file.name):
        return "filtered_resps" in next(json_lines(file), {})


def _task_of(file: Path) -> str:
    return _DATE.sub("", stem(file)).removeprefix("samples_")


def requests_in(record: Mapping[str, Any]) -> Sequence[Sequence[Any]]:
    """Each request's prompt, with its continuation or its settings."""
    arguments = record.get("arguments", [])
    if isinstance(arguments, Mapping):
        arguments = [arguments[f"gen_args_{number}"] for number in range(len(arguments))]
        arguments = [(pair.get("arg_0"), pair.get("arg_1")) for pair in arguments]
    return arguments


def sample_in(record: Mapping[str, Any]) -> Sample:
    responses, arguments = record["filtered_resps"], requests_in(record)
    metrics = record.get("metrics", [name for name in record if name not in _FIELDS])

    choices, log_likelihoods = [], []
    # A multiple-choice task has a pair (log-likelihood, whether it is greedy) for each choice.
    if len(responses) > 1 and all(isinstance(pair, list) and len(pair) == 2 for pair in responses):
        log_likelihoods = [float(pair[0]) for pair in responses]
        # The harness puts a delimiter, nearly always a space, before a choice.
        choices = [str(pair[1]).removeprefix(" ") for pair in arguments] or [""] * len(responses)
        if len(choices) != len(responses):
            raise ValueError("its arguments and responses differ in number")
    is_text = len(responses) == 1 and isinstance(responses[0], str)
    return Sample(
        doc_id=as_text(record["doc_id"]),
        doc_hash=as_text(record.get("doc_hash")),
        filter=as_text(record.get("filter", "none")),
        target=mended(str(record["target"])).strip(),
        metrics={name: record[name] for name in metrics if name != "bypass"},
        text=mended(responses[0]).strip() if is_text else "",
        choices=choices,
        log_likelihoods=log_likelihoods,
    )


def mended(text: str) -> str:
    """A model may stop generating in the middle of a character."""
    return text.encode(errors="replace").decode()
