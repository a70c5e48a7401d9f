"""Pools that step together, as on an accelerator, against one pool after another."""

import numpy as np
import pytest

import jaxsel
from jaxsel.engine.runtime import devices
from tests.helpers import simulated, simulated_scores

GRADES = {"scores": simulated_scores(items=400, levels=999)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("strategy", "collection", "budget"),
    [
        ("bayes_picker", simulated(items=600, models=12), 40),
        ("bayes_race", jaxsel.load(GRADES, grade=(0, 999)), 200),
    ],
)
def test_they_pick_and_believe_the_same(strategy, collection, budget, monkeypatch):
    def runs():
        settings = {"realisations": 8, "pool_size": 400, "budget": budget, "trace": True}
        return jaxsel.simulate(collection, strategy, devices=1, **settings).runs[strategy]

    alone = runs()
    monkeypatch.setattr(devices, "accelerator_bytes", lambda: 2**32)
    together = runs()
    is_same = (alone.picks == together.picks).all(axis=(1, 2))
    assert is_same.sum() >= 6  # rounding may break a near-tie the other way
    np.testing.assert_allclose(together.confidence[is_same], alone.confidence[is_same], atol=0.01)
