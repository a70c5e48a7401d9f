import itertools

import numpy as np
import pytest

from experiments.misleading_grades import traps
from jaxsel.kinds.grades.evidence import GradeEvidence
from jaxsel.kinds.grades.metric import MeanGrade
from tests.helpers import mostly_thorough


@pytest.mark.parametrize("seed", range(5))
def test_the_range_of_a_lead_is_that_of_all_completions(seed):
    rng = np.random.default_rng(seed)
    outputs = np.array([[0, 1, 2], [0, 0, 2], [0, 1, 1], [0, 1, 0], [0, 0, 0]])
    grades = np.where(rng.random(outputs.shape) < 0.5, rng.random(outputs.shape), np.nan)
    leads = []
    for ends in itertools.product([0, 1], repeat=np.isnan(grades).sum()):
        completed = grades.copy()
        completed[np.isnan(grades)] = ends
        totals = np.take_along_axis(completed, outputs, axis=1).sum(axis=0)
        leads.append(totals[1] - totals)
    found = GradeEvidence(MeanGrade(), outputs, grades).final_lead(1)
    np.testing.assert_allclose(found.least, np.min(leads, axis=0), atol=1e-8)
    np.testing.assert_allclose(found.most, np.max(leads, axis=0), atol=1e-8)


@pytest.mark.heavy
@pytest.mark.parametrize(
    "name", mostly_thorough(traps(), "A near tie in passes", "A fifth of the rival's wins fail")
)
def test_a_misleading_pool_is_seldom_confirmed(name):
    trap = traps()[name]
    assert trap.gap > 0
    assert trap.share("confirmed", trap.gap - 1e-6, runs=200) <= 0.05


def test_a_clear_case_is_decided_either_way():
    trap = traps()["A near tie in passes"]
    assert trap.share("confirmed", tolerance=40, runs=3) == 1
    assert trap.share("refuted", tolerance=0, runs=3) == 1
