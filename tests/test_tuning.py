import dataclasses

import numpy as np
import pytest
from scipy import stats

import jaxsel
from jaxsel.engine.protocol import Protocol
from jaxsel.engine.runtime.chunks import Execution
from jaxsel.report.simulation.terminal import print_tuning
from jaxsel.tuning.methods import METHODS, Searcher
from jaxsel.tuning.oracles import ORACLES
from tests.helpers import python, simulated, simulated_arrays

SMALL = {"realisations": 10, "pool_size": 100}


def ask(oracle, collection):
    return ORACLES[oracle](collection, np.arange(collection.num_items), np.random.default_rng(0))


def test_the_distribution_oracle_follows_the_votes():
    collection = jaxsel.load({"predictions": np.tile([2, 0, 2, 2, 1, -1], (9000, 1))})
    assert set(ask("majority", collection)) == {2}
    shares = np.bincount(ask("distribution", collection)) / 9000
    assert shares == pytest.approx([0.2, 0.2, 0.6], abs=0.02)


def test_fifty_true_labels_go_where_each_method_says():
    arrays = simulated_arrays(items=1000, models=9)
    arrays |= {"labels": np.full(1000, 4), "class_names": range(5)}  # no model votes for 4
    collection = jaxsel.load(arrays)
    entropy = np.array([stats.entropy(np.bincount(row)) for row in collection.predictions])
    checked = [
        entropy[ask(f"majority_{how}", collection) == 4]
        for how in ("random", "weighted", "ordered")
    ]
    assert [len(values) for values in checked] == [50, 50, 50]
    assert checked[0].min() > 0
    assert checked[0].mean() < checked[1].mean() < checked[2].mean()
    assert np.sort(checked[2]) == pytest.approx(np.sort(entropy)[-50:])


def test_plain_oracles_and_rules_need_no_labels():
    unlabelled = jaxsel.load(simulated_arrays(items=200) | {"labels": None})
    for method in ("majority", "distribution", "fixed", "kappa"):
        tuning = jaxsel.tune(unlabelled, method, **SMALL)
        assert (tuning.labels, tuning.check) == (0, None)
        assert 0.35 <= tuning.epsilon < 0.5
        assert all(search.is_noisy for search in tuning.searches.values())
    with pytest.raises(jaxsel.InputError, match="has no labels"):
        jaxsel.tune(unlabelled, "majority_ordered", **SMALL)


def test_the_kappa_rule_is_more_careful_with_noisy_models():
    noisy = simulated_arrays()["predictions"]
    assert jaxsel.tune(jaxsel.load({"predictions": noisy}), "kappa").epsilon == 0.45
    assert jaxsel.tune(jaxsel.load({"predictions": noisy[:, [0, 0]]}), "kappa").epsilon == 0.43


class Watched(np.ndarray):
    """Labels that note which of them are read."""

    def __getitem__(self, items):
        self.read.update(np.ravel(items).tolist())
        return np.asarray(self)[items]


@pytest.mark.parametrize(("method", "per_pool"), [("subset", 100), ("distribution_ordered", 50)])
def test_tuning_reports_every_label_that_it_reads(method, per_pool):
    collection = simulated(items=400)
    labels = collection.labels.view(Watched)
    labels.read = set()
    watched = dataclasses.replace(collection, labels=labels)
    searcher = Searcher(watched, Protocol.of(watched, **SMALL), Execution(), subset_size=100)
    tuning = METHODS[method](searcher)
    assert tuning.labels == len(labels.read) > 2 * per_pool
    assert tuning.thesis_labels == per_pool


def test_a_user_with_few_labels_tunes_on_those_alone():
    arrays = simulated_arrays(items=400)
    arrays["labels"][134:] = -1
    for method in ("labelled", "subset"):
        tuning = jaxsel.tune(jaxsel.load(arrays), method, **SMALL)
        assert (tuning.labels, tuning.thesis_labels, tuning.check) == (134, None, None)
        assert tuning.searches["labelled"].sha256 == jaxsel.load(arrays).take(np.arange(134)).sha256
    arrays["labels"][5:] = -1
    with pytest.raises(jaxsel.InputError, match="too few to tune on: 5"):
        jaxsel.tune(jaxsel.load(arrays), "labelled")


@pytest.mark.parametrize(("method", "cost"), [("true_oracle", 400), ("labelled", 134)])
def test_tuning_labels_are_added_and_the_check_is_on_fresh_pools(method, cost):
    tuning = jaxsel.tune(simulated(items=400), method, subset_size=134, **SMALL)
    *_, search = tuning.searches.values()
    stays = {row["epsilon"]: row["labels_to_stay_90"] for row in search.summary()}
    assert tuning.epsilon == max(e for e in stays if stays[e] <= 1.02 * min(stays.values()))

    checked = tuning.check.summary()[0]
    assert checked["epsilon"] == tuning.epsilon
    assert tuning.total_labels == cost + checked["labels_to_90"]
    assert tuning.total_labels_to_stay == cost + checked["labels_to_stay_90"]
    assert tuning.check.protocol.seed != search.protocol.seed
    assert (tuning.check.runs["model_picker"].is_tuned, search.is_noisy) == (True, False)


def test_a_crossing_that_does_not_last_is_shown_as_such(capsys):
    recommended = np.tile([1, 1, 0, 0, 1, 1], (10, 1, 1))  # model 0 is best
    runs = jaxsel.Runs(
        strategy="model_picker",
        variants=[{"epsilon": 0.49}],
        recommended=recommended,
        compile_seconds=0,
        run_seconds=0,
    )
    check = jaxsel.Result(
        dataset="made up",
        source="simulated",
        sha256="",
        protocol=Protocol(realisations=10, pool_size=5, budget=5),
        model_gaps=np.tile([0.0, 1.0], (10, 1)),
        runs={"model_picker": runs},
    )
    print_tuning("majority", jaxsel.Tuning(epsilon=0.49, check=check))
    said = " ".join(capsys.readouterr().out.split())
    assert "first reaches 90% at 2 labels, but it does not stay there" in said


@pytest.mark.slow
def test_tuning_is_one_command(tmp_path):
    overrides = ["+experiment=emotion", "task=tune", "tuning=majority_ordered", "realisations=5"]
    done = python("-m", "jaxsel.run", *overrides, "plots=false", f"hydra.run.dir={tmp_path}")
    assert "counts only one pool's 50" in " ".join(done.stdout.split()), done.stderr
    assert "emotion,simulated,majority_ordered,0.4" in (tmp_path / "tuning.csv").read_text()
    assert (tmp_path / "noisy_summary.csv").exists()
