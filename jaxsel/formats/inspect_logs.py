"""The logs of Inspect AI as graded outputs, read by Inspect itself."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxsel.errors import InputError, missing_extra, naming
from jaxsel.formats.lm_eval_files import mended
from jaxsel.formats.logged_scores import Logged

_START_OF_JSON = re.compile(rb'\s*\{\s*"version":\s*\d+,\s*"status"')


def logs_in(path: Path) -> list[Path]:
    """The logs in a folder at any depth, or the file itself if it is one."""
    return sorted(filter(_is_log, path.rglob("[!.]*") if path.is_dir() else [path]))


def read_tasks(files: Sequence[Path]) -> tuple[dict[str, list[Logged]], list[str]]:
    """Each task's outputs, and notes for the user. An item's id is task/sample/epoch."""
    tasks: dict[str, list[Logged]] = {}
    runs: dict[tuple[str, str], Path] = {}
    notes = []
    for file in files:
        log = _read(file)
        task, model = log.eval.task, log.eval.model
        if (earlier := runs.setdefault((task, model), file)) != file:
            raise InputError(
                f"{model} has two runs of {task}: {earlier.name} and {file.name}. "
                "Move one of them away."
            )
        tasks.setdefault(task, []).extend(_logged(task, model, each) for each in log.samples)
        if failed := sum(bool(each.error) and not each.scores for each in log.samples):
            notes.append(f"{model} failed on {failed:,} of {task}'s samples, which have no score.")
        if (log.eval.config.epochs or 1) > 1:
            notes.append(f"Each epoch of {task} is an item, so a model's epochs are averaged.")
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


def _logged(task: str, model: str, sample: Any) -> Logged:
    metrics: dict[str, Any] = {}
    for scorer, score in (sample.scores or {}).items():
        if isinstance(score.value, Mapping):
            metrics |= {f"{scorer}/{key}": value for key, value in score.value.items()}
        else:
            metrics[scorer] = score.value
    prompt, target = sample.input, sample.target
    details = {
        "input": prompt if isinstance(prompt, str) else [f"{m.role}: {m.text}" for m in prompt],
        "choices": sample.choices or "",
        "target": target,
    }
    texts = {key: mended(t if isinstance(t, str) else "\n".join(t)) for key, t in details.items()}
    # As an empty output, a failure would get the score of another model's empty answer.
    has_failed = sample.error and not sample.scores
    output = f"[error] {sample.error.message}" if has_failed else sample.output.completion
    return Logged(f"{task}/{sample.id}/{sample.epoch}", model, mended(output), texts, metrics)
