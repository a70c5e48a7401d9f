"""Has DeepEval write the runs in deepeval/. Run it in this folder, with deepeval 4.3.1."""

import os
import shutil
import tempfile
from pathlib import Path

from deepeval import evaluate
from deepeval.evaluate import AsyncConfig, ErrorConfig
from deepeval.metrics import BaseMetric, ExactMatchMetric
from deepeval.test_case import LLMTestCase

CAPITALS = {"France": "Paris", "Peru": "Lima", "Kenya": "Nairobi"}
ANSWERS = {
    "small": {"Kenya": "Mombasa", "France": "Paris", "Peru": "It may be Cusco"},
    "large": CAPITALS,
}


class Wordiness(BaseMetric):
    """Lower is better, and it fails on one answer."""

    __name__ = "Wordiness"
    threshold = 0.5

    def measure(self, test_case, *_, **__):
        if test_case.actual_output == "Mombasa":
            raise ValueError("The judge is away.")
        self.score = len(test_case.actual_output.split()) / 4
        return self.score

    def is_successful(self):
        self.success = self.error is None and self.score <= self.threshold
        return self.success


for model, answers in ANSWERS.items():
    cases = [
        LLMTestCase(
            input=f"Name the capital of {country}.",
            actual_output=answer,
            expected_output=CAPITALS[country],
            retrieval_context=[f"{country} in the {model} atlas"],
        )
        for country, answer in answers.items()
    ]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DEEPEVAL_RESULTS_FOLDER"] = folder
        evaluate(
            cases,
            [ExactMatchMetric(), Wordiness()],
            hyperparameters={"model": model, "temperature": 0},
            async_config=AsyncConfig(run_async=False),
            error_config=ErrorConfig(ignore_errors=True),
        )
        shutil.copy(next(Path(folder).glob("*.json")), f"deepeval/{model}.json")
