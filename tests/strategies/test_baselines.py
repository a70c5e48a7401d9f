"""Each baseline against its equations, written out with every loop."""

import itertools

import jax
import numpy as np
import pytest
from scipy import integrate, stats
from sklearn.metrics.pairwise import cosine_similarity

import jaxsel
from jaxsel.strategies import amc, galaxy, vma
from jaxsel.strategies.sampling import draw_by_weight
from tests.helpers import disagreeing, simulated, simulated_arrays, trace

VOTES = [[0, 0, 0, 1, 1, 1], [0, 0, 0, 1, 2, 3], [0, 0, 1, 1, 2, -1], [0, 0, 0, 0, 0, 1]]


def vote_shares(predictions, classes):
    counts = (predictions[:, :, None] == np.arange(classes)).sum(axis=1)
    return counts / counts.sum(axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("qbc_entropy", [0.6931, 1.2425, 1.0549, 0.4506]),
        ("qbc_margin", [0, -1 / 3, 0, -2 / 3]),
        ("qbc_least_confidence", [0.5, 0.5, 0.6, 1 / 6]),
    ],
)
def test_committee_scores_worked_by_hand(name, values):
    runs = trace(jaxsel.load({"predictions": VOTES, "labels": [0] * 4}), name)
    assert runs.scores[0, 0] == pytest.approx(sorted(values, reverse=True), abs=1e-4)
    assert runs.scores[0, 0] == pytest.approx(np.array(values)[runs.picks[0, 0]], abs=1e-4)


def test_amc_and_vma_weights():
    pool = simulated(items=20, missing=0.1, duplicates=1).pool()
    p = vote_shares(pool.predictions, 4)
    losses = 1.0 * (pool.predictions.T[:, :, None] != np.arange(4))
    risks = (losses * p).sum(axis=(1, 2)) / (20 * 4)
    by_amc = sum(
        np.sqrt(((losses[j] - losses[k] - (risks[j] - risks[k])) ** 2 * p).sum(axis=1))
        for j, k in itertools.permutations(range(7), 2)
    )
    by_vma = sum((abs(a - b) * p).sum(axis=1) for a, b in itertools.combinations(losses, 2))
    np.testing.assert_allclose(amc.weights(jax.device_put(amc.prepare(pool))), by_amc, rtol=1e-4)
    np.testing.assert_allclose(vma.weights(pool), by_vma + 0.01)


def test_items_are_drawn_in_proportion_to_their_weight():
    keys = jax.random.split(jax.random.key(0), 20_000)
    first = jax.vmap(lambda key: draw_by_weight(np.array([1.0, 2, 7]), {}, key).argmax())(keys)
    assert np.bincount(first) / 20_000 == pytest.approx([0.1, 0.2, 0.7], abs=0.01)


@pytest.mark.parametrize(
    ("line", "chosen"),
    [
        ("-.....+...-", [8]),
        ("-..-....+..", [5, 6]),
        ("...-+....+.", [2, 5]),
        ("--++.......", [4, 5, 6, 7, 8, 9, 10]),
    ],
)
def test_galaxy_bisects_the_shortest_open_boundary(line, chosen):
    signs = np.array([{"+": 1, "-": -1, ".": 0}[mark] for mark in line])
    scores = np.where(signs == 0, galaxy.boundary_scores(signs), -1)
    assert np.flatnonzero(scores == scores.max()).tolist() == chosen


def test_galaxy_finds_a_clean_boundary_by_halving():
    predictions = 1 * (np.arange(201) < np.arange(1, 201)[:, None])  # item i has i + 1 votes for 1
    collection = jaxsel.load({"predictions": predictions, "labels": 1 * (np.arange(200) >= 70)})
    for picks in trace(collection, "galaxy", realisations=3, budget=23).picks[:, 0]:
        assert {69, 70} <= set(picks)


def test_qdd_maximises_its_utility():
    arrays = simulated_arrays(items=40)
    contested = sorted(disagreeing(arrays["predictions"]))
    embeddings = np.random.default_rng(0).normal(size=(40, 5))
    picks = trace(jaxsel.load(arrays | {"embeddings": embeddings}), "qdd").picks[0, 0]

    def scaled(values):
        return (values - values.min()) / np.ptp(values)

    similarity = cosine_similarity(embeddings[contested])
    entropy = stats.entropy(vote_shares(arrays["predictions"][contested], 4), axis=1)
    density = np.sort(similarity, axis=1)[:, -11:-1].mean(axis=1)
    labelled = []
    for item in picks[:25]:
        diversity = scaled((1 - similarity[:, labelled]).min(axis=1)) if labelled else 0
        utility = scaled(entropy) + scaled(density) + diversity
        utility[labelled] = -1
        labelled.append(contested.index(item))
        assert utility[labelled[-1]] == pytest.approx(utility.max(), abs=1e-4)


@pytest.mark.slow
def test_coda_maximises_the_expected_information_gain():
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet(np.ones(3), (14, 4))
    votes, labels = probabilities.argmax(axis=2), rng.integers(3, size=14)
    collection = jaxsel.load(
        {"predictions": votes, "labels": labels, "probabilities": probabilities}
    )
    runs = trace(collection, "coda")
    grid = np.linspace(0, 1, 2001)

    def best_on_a_class(right, wrong):
        pdf, cdf = (
            f(grid, right[:, None], wrong[:, None]) for f in (stats.beta.pdf, stats.beta.cdf)
        )
        return np.array(
            [
                integrate.simpson(pdf[k] * np.delete(cdf, k, 0).prod(axis=0), x=grid)
                for k in range(4)
            ]
        )

    consensus = np.eye(3)[probabilities.mean(axis=1).argmax(axis=1)]
    confusion = np.einsum("nc,nks->kcs", consensus, probabilities) / consensus.sum(axis=0)[:, None]
    dirichlet = 2 * (0.5 + np.eye(3) / 2 + 0.1 * confusion)
    unlabelled = sorted(disagreeing(votes))
    for step, item in enumerate(runs.picks[0, 0, :4]):
        by_item = np.einsum("kcs,nks->nc", dirichlet, probabilities)
        by_item /= by_item.sum(axis=1, keepdims=True)
        shares, right = by_item.mean(axis=0), np.einsum("kcc->ck", dirichlet)
        wrong = dirichlet.sum(axis=2).T - right
        rows = np.array([best_on_a_class(right[c], wrong[c]) for c in range(3)])
        np.testing.assert_allclose(runs.records[0, 0, step], shares @ rows, rtol=1e-3)

        gains = dict.fromkeys(unlabelled, stats.entropy(shares @ rows))
        for n, c in itertools.product(unlabelled, range(3)):
            supposed = rows.copy()
            supposed[c] = best_on_a_class(right[c] + (votes[n] == c), wrong[c] + (votes[n] != c))
            gains[n] -= by_item[n, c] * stats.entropy(shares @ supposed)
        assert gains[item] == pytest.approx(max(gains.values()), rel=1e-3)
        assert runs.scores[0, 0, step] == pytest.approx(gains[item], rel=1e-2)
        unlabelled.remove(item)
        dirichlet[range(4), labels[item], votes[item]] += 0.01
