"""The thesis's study of distribution shift (§4.5.1), with domains made by transforming images."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import ndimage

from jaxsel.data.collection import Collection
from jaxsel.engine.runtime.chunks import Execution
from jaxsel.errors import require_count
from jaxsel.formats.build.arrays import from_arrays
from jaxsel.zoo.images import Images
from jaxsel.zoo.networks import Network
from jaxsel.zoo.training import PIECE, Course, train_many

DOMAINS: dict[str, Callable[[np.ndarray, np.random.Generator], np.ndarray]] = {
    "plain": lambda pixels, rng: pixels,
    "inverted": lambda pixels, rng: 1 - pixels,
    "rotated": lambda pixels, rng: ndimage.rotate(pixels, 40, (1, 2), reshape=False, order=1),
    "noisy": lambda pixels, rng: pixels + rng.normal(0, 0.25, pixels.shape),
}
TEST_MIXTURE = (0.20, 0.24, 0.39, 0.17)  # as in the thesis
_LEARNING_RATE = 0.005


@dataclasses.dataclass(frozen=True)
class Shift:
    collection: Collection  # on the test images
    domains: np.ndarray  # [N] of the test images, by name
    models: list[dict[str, Any]]  # each one's mixture and accuracies, as in Tables 4.8 and A.1


def study_shift(
    images: Images,
    networks: Sequence[Network],
    num_mixtures: int,
    epochs: int,
    seed: int,
    execution: Execution,
) -> Shift:
    """No image is in two of training, validation and testing, in whatever domain."""
    require_count("mixtures", num_mixtures)
    rng, size = np.random.default_rng(seed), len(images.labels)
    pixels = np.concatenate([change(images.pixels, rng) for change in DOMAINS.values()])
    labels = np.tile(images.labels, len(DOMAINS))
    varied = dataclasses.replace(images, pixels=pixels.clip(0, 1, dtype=np.float32), labels=labels)

    def mixed(rows: np.ndarray, mixture: Any) -> np.ndarray:
        return rows + size * rng.choice(len(DOMAINS), len(rows), p=mixture)

    training, validation, testing = np.split(rng.permutation(size), [2 * size // 5, size // 2])
    mixtures = rng.dirichlet(np.ones(len(DOMAINS)), num_mixtures)
    testing = mixed(np.sort(testing), TEST_MIXTURE)
    courses = Course(
        seed=rng.integers(2**31, size=num_mixtures),
        learning_rate=np.full(num_mixtures, _LEARNING_RATE),
        batch_size=np.full(num_mixtures, PIECE),
        training=np.array([mixed(training, mixture) for mixture in mixtures]),
        testing=np.array([np.r_[testing, mixed(validation, mixture)] for mixture in mixtures]),
    )

    models, probabilities, count = [], [], len(testing)
    for network in networks:
        execution.progress(network.architecture, 0)
        trained = train_many(network, epochs, varied, courses, execution)
        execution.progress(network.architecture, num_mixtures)
        right = 100.0 * (trained.probabilities.argmax(axis=2) == labels[courses.testing])
        probabilities += list(trained.probabilities[:, :count])
        models += [
            {"model": f"{network.architecture}_{number}", "architecture": network.architecture}
            | dict(zip(DOMAINS, mixture.tolist(), strict=True))
            | {"validation": right[number, count:].mean(), "test": right[number, :count].mean()}
            for number, mixture in enumerate(mixtures)
        ]

    arrays = {
        "predictions": np.argmax(probabilities, axis=2).T,
        "probabilities": np.stack(probabilities, axis=1),
        # Of the last architecture, the model whose training was the most even.
        "embeddings": trained.embeddings[mixtures.min(axis=1).argmax(), :count],
        "labels": labels[testing],
        "item_ids": testing % size,
        "model_names": [model["model"] for model in models],
        "class_names": images.class_names,
        "source": images.source,
    }
    collection = from_arrays(f"{images.name}_shift", arrays)
    collection = dataclasses.replace(collection, default_pool_size=min(1000, 2 * count // 3))
    return Shift(collection, np.array(list(DOMAINS))[testing // size], models)
