"""Every name that the installed jaxsel offers, a line each."""

import dataclasses
import inspect
import re

import typer

import jaxsel
from jaxsel import cli, config


def surface():
    """A later release may add lines, and must keep every one."""
    found = set(_command("jaxsel", typer.main.get_command(cli.app)))
    for name in jaxsel.__all__:
        found.update(_python(name, getattr(jaxsel, name)))
    for name in ("update", "expected_entropy", "run", "strategy", "Trajectory"):
        found.update(_python(f"model_picker.{name}", getattr(jaxsel.model_picker, name)))
    for file in config.FOLDER.rglob("*.yaml"):
        found.add(f"conf {file.relative_to(config.FOLDER).as_posix()}")
        found.update(
            f"target {path}" for path in re.findall(r"_target_: ([\w.]+)", file.read_text())
        )
    for task in (config.Simulate, config.Tune, config.Samplers, config.Shift, config.Bias):
        found.update(_keys(f"key task={task.name} ", task()))
    return found


def _python(name, value):
    yield f"python {name}"
    if inspect.isclass(value) and issubclass(value, Exception):
        return
    if inspect.isclass(value):
        for member in dir(value):
            if not member.startswith("_") and not hasattr(tuple, member):
                yield from _python(f"{name}.{member}", getattr(value, member))
    if callable(value):
        for place, argument in enumerate(inspect.signature(value).parameters.values()):
            if not argument.name.startswith("_"):
                yield f"python {name}({argument.name})"
            if argument.kind is argument.POSITIONAL_OR_KEYWORD:
                yield f"python {name}({argument.name}) at {place}"


def _command(name, command):
    yield f"command {name}"
    for parameter in command.params:
        flags = [*parameter.opts, *parameter.secondary_opts]
        yield from (f"command {name} {flag}" for flag in flags if flag.startswith("-"))
    for word, below in getattr(command, "commands", {}).items():
        yield from _command(f"{name} {word}", below)


def _keys(prefix, node):
    for field in dataclasses.fields(node):
        yield prefix + field.name
        if dataclasses.is_dataclass(below := getattr(node, field.name)):
            yield from _keys(f"{prefix}{field.name}.", below)
