"""The value from a sample with unequal chances, on simulated pools."""

import numpy as np
import pytest
from sklearn import metrics

import jaxsel
from experiments.measuring import samples
from tests.helpers import command


def pool(metric, items=3000):
    rng = np.random.default_rng(0)
    hardness = rng.exponential(size=(items, 1)) ** 2
    if metric == "mae":
        labels = rng.normal(size=items)
        return {"predictions": labels[:, None] + hardness * rng.normal(size=(items, 6))}, labels
    labels = (rng.random(items) < 0.2).astype(int)
    is_wrong = rng.random((items, 6)) < (0.1 * hardness).clip(max=0.5)
    return {"predictions": labels[:, None] ^ is_wrong}, labels


@pytest.mark.parametrize("metric", ["accuracy", "f1", "mae"])
def test_the_interval_covers_and_is_narrower_than_a_uniform_sample_gives(metric):
    arrays, labels = pool(metric)
    data = jaxsel.load(arrays | {"labels": labels}, metric=metric)
    truths, uniform, weighted = zip(*samples(data, metric, runs=100), strict=True)
    assert np.mean([value.low <= truths[0] <= value.high for value in weighted]) >= 0.92
    assert np.mean([value.estimate for value in weighted]) == pytest.approx(truths[0], rel=0.02)
    widths = [np.median([value.high - value.low for value in each]) for each in (weighted, uniform)]
    assert widths[0] < 0.9 * widths[1]


@pytest.mark.slow
def test_batches_add_up_to_one_sample_and_all_labels_give_the_exact_value(tmp_path):
    arrays, labels = pool("f1", items=600)
    selection = jaxsel.Selection.start(arrays, tmp_path / "pick", metric="f1")

    def answer(count, **purpose):
        selection.tell({q.item_id: labels[int(q.item_id)] for q in selection.ask(count, **purpose)})
        status = selection.status(overturn=False)
        model = int(status.best.rpartition("_")[2])
        return status.value, metrics.f1_score(labels, arrays["predictions"][:, model])

    assert answer(150)[0] is None
    (first, _), (second, truth) = answer(100, measure=True), answer(200, measure=True)
    assert second.low <= truth <= second.high
    assert second.high - second.low < first.high - first.low
    exact, truth = answer(600, measure=True)
    assert (exact.estimate, exact.low) == (pytest.approx(truth), None)
    refusal = command("ask", selection.path, "--measure", "--uniform", "--out", "x.csv", status=2)
    assert "measure" in refusal and "uniform" in refusal
