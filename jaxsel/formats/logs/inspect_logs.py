"""The logs of Inspect AI as graded outputs, read by Inspect itself."""

import functools
import re
import string
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxsel.errors import InputError, first_few, missing_extra, naming
from jaxsel.formats.logs import inspect_runs
from jaxsel.formats.logs.lm_eval_files import mended
from jaxsel.formats.logs.logged_scores import Logged
from jaxsel.formats.logs.tool_rows import FAILED

_START_OF_JSON = re.compile(rb'\s*\{\s*"version":\s*\d+,\s*"status"')
_LETTER = r"(?:[A-Z]|\d+)\b"
_ANSWER = re.compile(rf"(ANSWER\s*:[\s*$(]*)({_LETTER}(?:[, ]+{_LETTER})*)", re.IGNORECASE)


def logs_in(path: Path) -> list[Path]:
    """The logs in a folder at any depth, or the file itself if it is one."""
    return sorted(filter(_is_log, path.rglob("[!.]*") if path.is_dir() else [path]))


def read_tasks(files: Sequence[Path]) -> tuple[dict[str, list[Logged]], list[str]]:
    """Each task's outputs, and notes for the user. An item's id is task/sample/epoch."""
    runs = inspect_runs.by_task([inspect_runs.Run(file, _read(file)) for file in files])
    (names, telling), notes = inspect_runs.candidates(runs), []
    if telling:
        notes.append(f"The runs of one model are told apart by {first_few(telling, 10)}.")
    tasks: dict[str, list[Logged]] = {}
    has_epochs = any(s.epoch > 1 for own in runs.values() for run in own for s in run.log.samples)
    for task, own_runs in runs.items():
        orders: dict[Any, Sequence[str]] = {}  # of each sample's choices, in the first run
        if len(called := sorted({run.log.eval.task for run in own_runs})) > 1:
            notes.append(f"{first_few(called)} have the same samples, and so are one task.")
        for file, log in own_runs:
            model = names[file]
            for sample in log.samples:
                order = orders.setdefault(sample.id, sample.choices or ())
                logged = _logged(task, model, sample, order)
                if has_epochs:  # the join puts the number back
                    logged = logged._replace(item=f"{task}/{sample.id}", repeat=sample.epoch)
                tasks.setdefault(task, []).append(logged)
            if failed := sum(bool(each.error) and not each.scores for each in log.samples):
                notes.append(
                    f"{model} failed on {failed:,} of {task}'s samples, which have no score."
                )
    return tasks, notes


def _is_log(file: Path) -> bool:
    if file.suffix.lower() != ".json" or not file.is_file():
        return file.suffix == ".eval"
    with file.open("rb") as opened:
        return bool(_START_OF_JSON.match(opened.read(100)))


def _read(file: Path) -> Any:
    try:
        from inspect_ai.log import read_eval_log
    except ImportError as error:
        raise missing_extra("Reading Inspect's logs", "inspect") from error
    with naming(file.name):
        file.open("rb").close()  # An absent file gets the system's plain message.
        try:
            log = read_eval_log(
                file.resolve(), resolve_attachments=True, exclude_fields={"events", "messages"}
            )
        except Exception as error:  # Inspect passes on whatever its parsers raise.
            reason = str(error).partition("\n")[0]
            raise InputError(f"Inspect cannot read it ({reason}).") from error
        if log.status != "success" or log.invalidated:
            state = "invalidated" if log.invalidated else log.status
            raise InputError(f"its run is marked {state!r}. Run it again, or move it away.")
        if not log.samples:
            raise InputError("it holds no samples. Run it without --no-log-samples.")
    return log


def _logged(task: str, model: str, sample: Any, order: Sequence[str]) -> Logged:
    """Letters are given as they would be if the sample's choices were in this order."""
    metrics: dict[str, Any] = {}
    for scorer, score in (sample.scores or {}).items():
        if isinstance(score.value, Mapping):
            metrics |= {f"{scorer}/{key}": value for key, value in score.value.items()}
        else:
            metrics[scorer] = score.value
    prompt, target, choices, output = (
        sample.input,
        sample.target,
        sample.choices,
        sample.output.completion,
    )
    if choices and choices != order and sorted(choices) == sorted(order):
        relettered = functools.partial(_relettered, choices, order)
        target = relettered(target) if isinstance(target, str) else list(map(relettered, target))
        output, choices = _ANSWER.sub(lambda line: line[1] + relettered(line[2]), output), order
    details = {
        "input": prompt if isinstance(prompt, str) else [f"{m.role}: {m.text}" for m in prompt],
        "choices": choices or "",
        "target": target,
    }
    texts = {key: mended(t if isinstance(t, str) else "\n".join(t)) for key, t in details.items()}
    # As an empty output, a failure would get the score of another model's empty answer.
    has_failed = sample.error and not sample.scores
    output = FAILED if has_failed else output
    return Logged(f"{task}/{sample.id}/{sample.epoch}", model, mended(output), texts, metrics)


def _relettered(choices: Sequence[str], order: Sequence[str], letters: str) -> str:
    """Each run may shuffle the choices in its own way, and its letters then mean other things."""
    # Equal choices keep their order, so that the map is one to one.
    old, new = (sorted(range(len(order)), key=each.__getitem__) for each in (choices, order))
    renames = {_letter(before): _letter(after) for before, after in zip(old, new, strict=True)}
    return re.sub(r"[A-Za-z]|\d+", lambda found: renames.get(found[0].upper(), found[0]), letters)


def _letter(place: int) -> str:
    return string.ascii_uppercase[place] if place < 26 else str(place - 25)
