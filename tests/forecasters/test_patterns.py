"""The quick ways to a pool's patterns give what plain counting gives."""

from collections import Counter

import numpy as np
import pytest

from jaxsel.data.pool import MISSING, Pool, vote_groups
from jaxsel.forecasters import patterns


@pytest.mark.parametrize(("models", "classes"), [(9, 4), (9, 200), (300, 3)])
def test_vote_groups_go_by_size_and_then_by_their_first_member(models, classes):
    predictions = np.random.default_rng(0).integers(MISSING, classes, (60, models), np.int16)
    predictions[0] = MISSING
    for row, groups in zip(predictions.tolist(), vote_groups(predictions).tolist(), strict=True):
        ranked = [label for label, _ in Counter(row).most_common() if label != MISSING]
        assert groups == [MISSING if label == MISSING else ranked.index(label) for label in row]


def test_copies_vote_once_and_a_model_that_differs_late_is_no_copy(monkeypatch):
    monkeypatch.setattr(patterns, "_VOTES_AT_ONCE", 100)
    predictions = np.random.default_rng(0).integers(MISSING, 3, (400, 6), np.int16)
    predictions[:, 4:] = predictions[:, :2]
    predictions[0] = [2, 2, 1, 0, 2, 0]  # with the most groups, so it is among the last patterns
    pool = Pool(predictions=predictions, groups=vote_groups(predictions), num_classes=3)
    found = patterns.find_patterns(pool)
    assert found.twin.tolist() == [0, 1, 2, 3, 0, 5]
    assert len(found.sizes) == len(np.unique(predictions, axis=0)) < 400
    np.testing.assert_array_equal(found.predictions[found.pattern_of], predictions)
    voters = found.predictions[:, None, [0, 1, 2, 3, 5]]
    shares = (voters == found.classes[:, :, None]).mean(axis=2) * (found.classes != MISSING)
    np.testing.assert_allclose(found.shares, shares, rtol=1e-6)
