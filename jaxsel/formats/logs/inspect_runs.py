"""Which of Inspect's runs are of one task, and what tells the runs of one model apart."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jaxsel.errors import InputError


class Run(NamedTuple):
    file: Path
    log: Any  # an EvalLog


def by_task(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Runs on the same samples are of one task, whatever each is called."""
    groups: list[list[Run]] = []
    for run in runs:
        group = next((group for group in groups if _have_one_task(group[0].log, run.log)), None)
        if group is None:
            groups.append(group := [])
        group.append(run)
    names = list(map(_task_name, groups))
    return {
        name if names.count(name) == 1 else group[0].log.eval.task: group
        for name, group in zip(names, groups, strict=True)
    }


def candidates(tasks: dict[str, list[Run]]) -> tuple[dict[Path, str], list[str]]:
    """The name of each file's candidate, and the settings that are part of those names."""
    rivals = defaultdict[tuple[str, str], list[Run]](list)
    for task, runs in tasks.items():
        for run in runs:
            rivals[task, run.log.eval.model].append(run)
    telling = list(dict.fromkeys(key for runs in rivals.values() for key in _differences(runs)))
    has_one_model = len({model for _, model in rivals}) == 1

    def name_of(log: Any) -> str:
        settings = _settings(log)
        said = [f"{key}={settings[key]}" for key in telling if key in settings]
        if has_one_model and len(said) == len(telling) == 1 and settings[telling[0]].isidentifier():
            return settings[telling[0]]
        return f"{log.eval.model} ({', '.join(said)})" if said else log.eval.model

    files: dict[tuple[str, str], Path] = {}
    for task, runs in tasks.items():
        for file, log in runs:
            if (earlier := files.setdefault((task, name_of(log)), file)) != file:
                raise InputError(
                    f"{log.eval.model} has two runs of {task}: {earlier.name} and {file.name}. "
                    "Move one of them away."
                )
    return {file: name for (_, name), file in files.items()}, telling


def _have_one_task(one: Any, other: Any) -> bool:
    if one.eval.task == other.eval.task:
        return True
    # The variants of one function may write their prompts into the samples.
    registered = one.eval.task_registry_name
    if registered and registered == other.eval.task_registry_name:
        answers, others = ({s.id: _answer(s) for s in log.samples} for log in (one, other))
        if answers == others and len(set(answers.values())) > 1:
            return True
    ours, theirs = ({(s.id, _question(s), _answer(s)) for s in log.samples} for log in (one, other))
    return 2 * len(ours & theirs) > min(len(ours), len(theirs))


def _question(sample: Any) -> str:
    return sample.input if isinstance(sample.input, str) else str([m.text for m in sample.input])


def _answer(sample: Any) -> str:
    """A target's letter changes when the choices are shuffled."""
    return str(sorted(sample.choices) if sample.choices else sample.target)


def _task_name(runs: Sequence[Run]) -> str:
    specs = [run.log.eval for run in runs]
    for names in ({spec.task for spec in specs}, {spec.task_registry_name for spec in specs}):
        if len(names) == 1 and None not in names:
            return names.pop()
    return min(spec.task for spec in specs)


def _differences(runs: Sequence[Run]) -> list[str]:
    """The settings in which these runs differ. The task's name counts if nothing else does."""
    settings = [_settings(run.log) for run in runs]
    keys = dict.fromkeys(key for own in settings for key in own)
    differing = [key for key in keys if len({own.get(key) for own in settings}) > 1]
    return [key for key in differing if key != "task"] or differing


def _settings(log: Any) -> dict[str, str]:
    spec = log.eval
    generation = spec.model_generate_config.model_dump(exclude_none=True)
    solver = {"solver": spec.solver} if spec.solver else {}
    settings = generation | solver | (spec.solver_args or {}) | spec.task_args | {"task": spec.task}
    return {key: str(value) for key, value in settings.items()}
