"""The logs of lm-evaluation-harness as graded outputs."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxsel.errors import naming
from jaxsel.formats.hints import Hints
from jaxsel.formats.logs import lm_eval_files
from jaxsel.formats.logs.lm_eval import chosen_filter, require_logged
from jaxsel.formats.logs.logged_scores import Logged

# Each is logged as a log-likelihood and a length. All models share the length, so the mean
# log-likelihood ranks them as the metric does.
_PERPLEXITIES = ("word_perplexity", "byte_perplexity", "bits_per_byte")


class _Line(NamedTuple):
    sample: lm_eval_files.Sample
    prompt: str
    output: str
    metrics: Mapping[str, Any]


def read_tasks(files: Sequence[Path], hints: Hints) -> dict[str, list[Logged]]:
    """An item's id is task/doc_id/filter."""
    tasks: dict[str, list[Logged]] = {}
    logged_filters: set[str] = set()
    for task, by_model in lm_eval_files.files_by_task(files).items():
        lines = [
            (model, line)
            for model, file in by_model.items()
            for line in lm_eval_files.read_lines(file, lambda record: _line(record, hints))
        ]
        filters = list(dict.fromkeys(line.sample.filter for _, line in lines))
        logged_filters.update(filters)
        with naming(f"the task {task}"):
            lm_eval_files.require_same_documents((model, line.sample) for model, line in lines)
            chosen = chosen_filter(filters, hints.filter)
        prompts: dict[str, str] = {}  # Chat templates differ, so the first model's prompt is shown.
        for model, (sample, prompt, output, metrics) in lines:
            if sample.filter == chosen:
                item = f"{task}/{sample.doc_id}/{chosen}"
                details = {"input": prompts.setdefault(item, prompt), "target": sample.target}
                tasks.setdefault(task, []).append(Logged(item, model, output, details, metrics))
    require_logged("--filter", hints.filter, logged_filters)
    return tasks


def _line(record: Mapping[str, Any], hints: Hints) -> _Line:
    sample, requests = lm_eval_files.sample_in(record), lm_eval_files.requests_in(record)
    prompts = [str(request[0]) for request in requests] or [""]
    metrics = {
        "log_likelihood" if name in _PERPLEXITIES else name: (
            value[0] if name in _PERPLEXITIES else value
        )
        for name, value in sample.metrics.items()
    }
    responses = record["filtered_resps"]
    output = responses[0] if len(responses) == 1 else responses
    if sample.choices:
        asked = [name for name in (*hints.logged_metric, "acc", *metrics) if name in metrics]
        metric = next((name for name in asked if name not in hints.ignore), "acc")
        if "acc_mutual_info" in metrics:  # Each choice is then logged again, without the prompt.
            given, alone = np.reshape(sample.log_likelihoods, (2, -1))
            values = given - alone if metric == "acc_mutual_info" else given
            choices = sample.choices[: len(given)]
            sample = dataclasses.replace(sample, choices=choices, log_likelihoods=values)
        choice = int(sample.answer(metric))
        # In tasks such as WinoGrande, the choices are prompts with the same ending.
        output = sample.choices[choice]
        if len(set(sample.choices)) == 1:
            output = f"{prompts[choice]} {output}" if requests else str(choice)
    text = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
    return _Line(sample, lm_eval_files.mended(prompts[0]), lm_eval_files.mended(text), metrics)
