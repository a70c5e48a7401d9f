import numpy as np
import pytest

import jaxsel
from jaxsel.engine.people import answered
from tests.helpers import simulated, simulated_arrays


def test_a_review_is_a_majority_of_three_where_the_models_doubt_the_first_answer():
    size, wrong = 20_000, 0.3
    arrays = {"predictions": np.zeros((size, 2), int), "class_names": ["a", "b"]}
    collection = jaxsel.load(arrays | {"label_counts": np.tile([7, 3], (size, 1))})
    single, reviewed = (
        answered(collection, np.arange(size), people, np.random.default_rng(0)) for people in (1, 3)
    )
    assert (single.labels.mean(), single.answers.max()) == (pytest.approx(wrong, abs=0.01), 1)
    assert reviewed.labels.mean() == pytest.approx(wrong * (1 - (1 - wrong) ** 2), abs=0.01)
    assert reviewed.answers.mean() == pytest.approx(1 + wrong * (2 - wrong), abs=0.02)


def test_people_answer_and_the_true_labels_judge():
    arrays = simulated_arrays()
    worst = (arrays["predictions"] == arrays["labels"][:, None]).sum(axis=0).argmin()
    collection = jaxsel.load(arrays | {"label_counts": np.eye(4)[arrays["predictions"][:, worst]]})
    result = jaxsel.simulate(collection, "uniform", realisations=2, people=1)
    assert (result.gaps("uniform")[:, -1] == result.model_gaps.max(axis=1)).all()
    assert result.summary()[0]["budget_cost"] == 60
    with pytest.raises(jaxsel.InputError, match="people needs label_counts"):
        jaxsel.simulate(simulated(), "uniform", people=1)
    with pytest.raises(jaxsel.InputError, match=r"of the shape \(60, 4\)"):
        jaxsel.load(arrays | {"label_counts": np.ones((60, 3))})
