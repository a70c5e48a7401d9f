"""Has the harness write the logs in lm_eval/. Run it in this folder, with lm-eval 0.4.13."""

import random
from pathlib import Path

import datasets
import lm_eval
from lm_eval.loggers import EvaluationTracker
from lm_eval.models.dummy import DummyLM

DOCUMENTS = [
    {"question": "What is 2 + 2?", "answer": "4", "choices": ["4", "twenty-two"]},
    {"question": "Which agent is Bond?", "answer": "007", "choices": ["007", "the sixth"]},
    {"question": "The capital of France?", "answer": "Paris", "choices": ["Paris", "Lyon"]},
]
ANSWERS = {"small": ["4", "", "It is Lyon\n"], "large": ["4", "007", " It is\nParis"]}
FILTERS = [
    {"name": "whole", "filter": [{"function": "take_first"}]},
    {
        "name": "last-word",
        "filter": [
            {"function": "regex", "regex_pattern": r"(\w+)\s*$"},
            {"function": "take_first"},
        ],
    },
]


class Model(DummyLM):
    def __init__(self, name):
        super().__init__()
        self.name = name

    def generate_until(self, requests):
        return [ANSWERS[self.name][request.doc_id] for request in requests]

    def loglikelihood(self, requests):
        draw = random.Random(self.name)
        return [(-round(draw.uniform(1, 9), 2), draw.random() < 0.5) for _ in requests]


def documents(**settings):
    return {"test": datasets.Dataset.from_list(DOCUMENTS)}


def task(name, output_type, metrics, **settings):
    return {
        "task": name,
        "custom_dataset": documents,
        "test_split": "test",
        "output_type": output_type,
        "doc_to_text": "question",
        "doc_to_target": "answer",
        "metric_list": [{"metric": metric} for metric in metrics],
    } | settings


for name in ANSWERS:
    tasks = [
        task("write", "generate_until", ["exact_match", "bleu"], filter_list=FILTERS),
        task("choose", "multiple_choice", ["acc", "acc_norm"], doc_to_choice="choices"),
        task("inform", "multiple_choice", ["acc", "acc_mutual_info"], doc_to_choice="choices"),
        task(
            "fill",
            "multiple_choice",
            ["acc"],
            doc_to_choice="choices",
            doc_to_text=0,
            doc_to_target="question",
        ),
        task("continue", "loglikelihood", ["perplexity", "acc"]),
        task("read", "loglikelihood_rolling", ["word_perplexity"]),
    ]
    results = lm_eval.simple_evaluate(Model(name), tasks=tasks, bootstrap_iters=0)
    samples = results.pop("samples")
    tracker = EvaluationTracker(output_path="lm_eval")
    tracker.general_config_tracker.log_experiment_args("dummy", f"model={name}", None, None, False)
    tracker.save_results_aggregated(results, samples)
    for task_name, own in samples.items():
        tracker.save_results_samples(task_name, own)
for summary in Path("lm_eval").rglob("results_*.json"):  # It describes the machine.
    summary.unlink()
