import jax
import numpy as np
import optax
import pytest

import jaxsel
from jaxsel.engine.runtime.chunks import Execution
from jaxsel.zoo import networks, selection_bias
from jaxsel.zoo.images import load_images
from jaxsel.zoo.training import Course, train_many
from tests.helpers import command, python, rows


def network(architecture, **sizes):
    sizes = {"num_classes": 10, "width": 4, "blocks": (1,), "bottleneck": False} | sizes
    return networks.Network(architecture=architecture, **sizes)


@pytest.mark.heavy
def test_models_side_by_side_train_as_a_plain_loop_does():
    """With whole batches there, and pieces of them here."""
    digits, mlp, rates, sizes = load_images(None), network("mlp"), [0.01, 0.003], [128, 256]
    training, testing = np.arange(256), np.arange(256, 300)
    courses = Course(*map(np.array, ([0, 1], rates, sizes, [training] * 2, [testing] * 2)))
    trained = train_many(mlp, 2, digits, courses, Execution())

    def loss(weights, batch):
        logits = mlp.apply(weights, digits.pixels[batch])[0]
        return optax.softmax_cross_entropy_with_integer_labels(logits, digits.labels[batch]).mean()

    for seed, (rate, size) in enumerate(zip(rates, sizes, strict=True)):
        init_key, order_key = jax.random.split(jax.random.key(seed))
        weights, adam = mlp.init(init_key, digits.pixels[:1]), optax.adam(rate)
        state = adam.init(weights)
        for key in jax.random.split(order_key, 2):
            for batch in np.reshape(jax.random.permutation(key, training), (-1, size)):
                updates, state = adam.update(jax.grad(loss)(weights, batch), state)
                weights = optax.apply_updates(weights, updates)
        expected = jax.nn.softmax(mlp.apply(weights, digits.pixels[testing])[0])
        np.testing.assert_allclose(trained.probabilities[seed], expected, atol=1e-3)


@pytest.mark.parametrize("stride", [1, 2])
def test_the_convolution_is_xlas(stride):
    rng = np.random.default_rng(0)
    images, kernel = rng.normal(size=(2, 7, 8, 3)), rng.normal(size=(3, 3, 3, 5))
    weights = iter([kernel.reshape(-1, 5), 0, 0])
    ours = networks._convolve(lambda *shape: next(weights), images, 5, stride=stride)
    theirs = jax.lax.conv_general_dilated(
        images, kernel, (stride, stride), [(1, 1)] * 2, dimension_numbers=("NHWC", "HWIO", "NHWC")
    )
    np.testing.assert_allclose(ours, jax.nn.standardize(theirs, axis=(1, 2, 3)), atol=1e-5)


def test_resnet_50_has_its_published_size():
    """25,557,032 weights, less the corners of its first 7 × 7 kernel."""
    resnet = network("resnet", num_classes=1000, width=64, blocks=(3, 4, 6, 3), bottleneck=True)
    weights = jax.eval_shape(resnet.init, jax.random.key(0), np.zeros((1, 32, 32, 3), np.float32))
    assert sum(weight.size for weight in weights) == 25_557_032 - (49 - 9) * 3 * 64


@pytest.mark.thorough
def test_the_shift_study_writes_a_collection(tmp_path):
    small = ["mixtures=2", "epochs=2", "network.blocks=[1]", "realisations=2", "budget=20"]
    options = ["+experiment=digits_shift", "strategies=[qdd]", f"hydra.run.dir={tmp_path}"]
    done = python("-m", "jaxsel.run", *options, *small)
    assert done.returncode == 0, done.stderr
    made, models = jaxsel.load(tmp_path / "digits_shift"), rows(tmp_path / "models.csv")
    accuracy = 100 * np.mean(made.labels == made.predictions.T, axis=1)
    np.testing.assert_allclose(accuracy, [float(model["test"]) for model in models], rtol=1e-5)
    assert accuracy.max() > 30
    assert made.labels.tolist() == load_images(None).labels[made.ids.astype(int)].tolist()
    assert (tmp_path / "shift.png").exists()


@pytest.mark.slow
def test_the_bias_study_on_a_users_images(tmp_path):
    digits = load_images(None)
    np.savez(tmp_path / "mine.npz", images=digits.pixels, labels=digits.labels)
    small = ["trials=4", "repetitions=2", "epochs=2", "network.blocks=[1]", "images.classes=[3,8]"]
    options = ["+experiment=lr_batch_bias", f"hydra.run.dir={tmp_path}/out"]
    done = python("-m", "jaxsel.run", *options, f"images.path={tmp_path}/mine.npz", *small)
    assert done.returncode == 0, done.stderr
    trials = [t for t in rows(tmp_path / "out/trials.csv") if t["sampler"] == "tpe"]
    correlations = [
        np.corrcoef([(float(t["batch_size"]), float(t["accuracy"])) for t in own], rowvar=False)
        for own in (trials[0::2], trials[1::2])
    ]
    reported = rows(tmp_path / "out/summary.csv")[-1]
    assert (reported["sampler"], reported["parameter"]) == ("tpe", [*selection_bias.RANGES][-1])
    assert float(reported["correlation"]) == pytest.approx(np.mean(correlations, 0)[0, 1], abs=1e-4)


def test_rankings_match_models_by_name(tmp_path):
    right = np.arange(10)[:, None] < [9, 6, 3]
    for name, models in {"home": ["a", "b", "c"], "away": ["c", "b", "a"]}.items():
        np.savez(tmp_path / name, predictions=1 * right, labels=[1] * 10, model_names=models)
    lines = command("rankings", tmp_path / "home.npz", tmp_path / "away.npz").splitlines()
    table = [line.split() for line in lines]
    assert ["a", "90.0", "(1)", "30.0", "(3)"] in table
    assert ["Kendall's", "τ", "1.00", "-1.00"] in table
    assert ["Points", "lost", "0.0", "60.0"] in table
