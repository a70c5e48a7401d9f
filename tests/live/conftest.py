import itertools

import numpy as np
import pytest

import jaxsel
from tests.helpers import WORDS, simulated_arrays


@pytest.fixture
def job():
    """Simulated arrays with words for classes, and the label of each id."""
    arrays = simulated_arrays(items=300)
    ids = [f"{item:03}" for item in range(300)]
    truth = dict(zip(ids, np.array(WORDS)[arrays.pop("labels")].tolist(), strict=True))
    return arrays | {"class_names": WORDS[:4], "item_ids": ids}, truth


@pytest.fixture
def start(tmp_path):
    paths = (tmp_path / f"pick-{number}.jaxsel" for number in itertools.count())
    return lambda predictions, **options: jaxsel.Selection.start(
        predictions, next(paths), **options
    )


@pytest.fixture
def selection(job, start):
    return start(job[0])


@pytest.fixture
def truth(job):
    return job[1]
