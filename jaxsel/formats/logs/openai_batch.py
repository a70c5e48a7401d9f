"""The output of OpenAI's Batch API. Each file is a candidate, and an item's id is its custom_id."""

import contextlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxsel.errors import InputError, first_few
from jaxsel.formats.logs.logged_scores import Logged
from jaxsel.formats.logs.tool_rows import FAILED, Read, Record, text_of
from jaxsel.formats.tables.files import json_lines, model_names
from jaxsel.formats.tables.table import as_text

_WRAPPERS = ("chat.completion", "text_completion", "response")

Answers = Mapping[str, Sequence[str]]
"""By custom_id, the outputs: one for each choice, and none if the request failed."""


def recognises(first: Record) -> bool:
    is_output = isinstance(first.get("response"), Mapping) or isinstance(
        first.get("error"), Mapping
    )
    return "custom_id" in first and (is_output or {"url", "body"} <= first.keys())


def parse(file: Path, first: Record) -> Answers:
    if "url" in first:
        raise InputError("it holds a batch's requests. Give the batch's output file instead.")
    answers: dict[str, Sequence[str]] = {}
    for line in json_lines(file):
        item, outputs = as_text(line["custom_id"]), _outputs(line)
        if outputs and answers.get(item):
            raise InputError(f"it has two responses to {item!r}. Give a file for each candidate.")
        answers[item] = outputs or answers.get(item, [])  # A retry may follow a failure.
    return answers


def combine(files: Mapping[Path, Answers]) -> Read:
    batches = {file: answers for file, answers in files.items() if any(answers.values())}
    of_errors = [file.name for file in files if file not in batches]
    if not batches:
        raise InputError(f"every request failed in {first_few(of_errors)}.")
    items = dict.fromkeys(item for answers in files.values() for item in answers)
    logged = []
    for file, model in model_names(list(batches)).items():
        # The API moves failed requests to a file of errors. Many gaps mean other ids instead.
        answers = batches[file]
        for item in items if 2 * len(answers) > len(items) else answers:
            logged += [Logged(item, model, text, {}, {}) for text in answers.get(item) or [FAILED]]
    note = f"No candidate, since every request in it failed: {first_few(of_errors, 10)}."
    return logged, [note] if of_errors else []


def _outputs(line: Record) -> list[str]:
    response = line.get("response") or {}
    body = response.get("body", response)
    is_refused = int(response.get("status_code", 200)) != 200
    if line.get("error") or is_refused or not body or body.get("error"):
        return []
    if body.keys().isdisjoint(["choices", "output"]):
        raise InputError(
            f"the response to {line['custom_id']!r} holds no text. Only those of chat completions, "
            "responses and completions do."
        )
    return _texts_in(body)


def _texts_in(body: Record) -> list[str]:
    """What the model said in each choice. The rest of a response names the model."""
    if "choices" in body:
        choices = body["choices"]
        return [_said(c["message"]) if "message" in c else text_of(c["text"]) for c in choices]
    said = (_said(part) for part in body["output"] if part["type"] != "reasoning")
    return ["\n".join(filter(None, said))]


def unwrapped(output: Any) -> str:
    """An output that is an API's whole response, as an object or as JSON, without that wrapper."""
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
        body = json.loads(output) if isinstance(output, str) and '"model"' in output else output
        if isinstance(body, Mapping) and body.get("object") in _WRAPPERS:
            return "\n".join(_texts_in(body))
    return text_of(output)


def _said(message: Record) -> str:
    """A message's text, its refusal and the functions that it calls, without their ids."""
    calls = [call.get("function") or call["custom"] for call in message.get("tool_calls") or []]
    calls += [message] if message.get("type") in ("function_call", "custom_tool_call") else []
    texts = [_content(message.get("content")), text_of(message.get("refusal"))]
    texts += [f"{c['name']}({text_of(c.get('arguments', c.get('input')))})" for c in calls]
    return "\n".join(filter(None, texts))


def _content(content: Any) -> str:
    if isinstance(content, list):
        return "".join(text_of(part.get("text") or part.get("refusal")) for part in content)
    return text_of(content)
