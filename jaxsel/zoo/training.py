"""Training many models of one architecture at once."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh

from jaxsel.engine.runtime import devices
from jaxsel.engine.runtime.chunks import Chunked, Execution
from jaxsel.errors import require_count
from jaxsel.zoo.images import Images
from jaxsel.zoo.networks import Network

PIECE = 32
"""A batch is taken in pieces of this size, so that models of any batch size train side by side."""


class Course(NamedTuple):
    """What one model is trained on, and how. Stacked, it describes many."""

    seed: np.ndarray  # []
    learning_rate: np.ndarray  # []
    batch_size: np.ndarray  # [] a multiple of PIECE
    training: np.ndarray  # [any] rows of the images
    testing: np.ndarray  # [n]


class Trained(NamedTuple):
    """What a model makes of its test images."""

    probabilities: Any  # [n, C]
    embeddings: Any  # [n, any]


def train(
    network: Network, epochs: int, pixels: jax.Array, labels: jax.Array, course: Course
) -> Trained:
    """One model, by Adam on the cross-entropy."""
    init_key, order_key = jax.random.split(jax.random.key(course.seed))
    pieces_per_batch = course.batch_size // PIECE
    optimiser = optax.MultiSteps(optax.adam(course.learning_rate), lambda _: pieces_per_batch)

    def loss(weights: list[jax.Array], rows: jax.Array) -> jax.Array:
        logits, _ = network.apply(weights, pixels[rows])
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels[rows]).mean()

    def step(carry: tuple, rows: jax.Array) -> tuple[tuple, None]:
        weights, state = carry
        updates, state = optimiser.update(jax.grad(loss)(weights, rows), state)
        return (optax.apply_updates(weights, updates), state), None

    shuffled = jax.vmap(jax.random.permutation, (0, None))
    order = shuffled(jax.random.split(order_key, epochs), course.training).ravel()
    weights = network.init(init_key, pixels[:1])
    (weights, _), _ = jax.lax.scan(step, (weights, optimiser.init(weights)), _in_pieces(order))

    tested = jax.lax.map(
        lambda rows: network.apply(weights, pixels[rows]), _in_pieces(course.testing)
    )
    logits, features = (jax.lax.collapse(part, 0, 2)[: len(course.testing)] for part in tested)
    return Trained(jnp.nan_to_num(jax.nn.softmax(logits)), jnp.nan_to_num(features))


def train_many(
    network: Network, epochs: int, images: Images, courses: Course, execution: Execution
) -> Trained:
    """Trains a model on each of the stacked courses, under vmap and on all devices."""
    require_count("epochs", epochs)
    mesh, count = devices.mesh(execution.devices), len(courses.seed)
    size = -(-count // mesh.size) * mesh.size

    def compute(numbers: np.ndarray) -> Trained:
        some = jax.tree.map(lambda leaf: leaf[np.resize(numbers, size)], courses)
        return _train_on_mesh(network, epochs, mesh, images.pixels, images.labels, some)

    job = Chunked(
        name="training",
        inputs=(repr(network), epochs, images.sha256, courses),
        rows=count,
        size=size,
        shapes=jax.eval_shape(lambda: compute(np.arange(count))),
        compute=compute,
    )
    # The callers count progress in their own units.
    return job.run(dataclasses.replace(execution, progress=lambda name, done: None))


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _train_on_mesh(network: Network, epochs: int, mesh: Mesh, *arguments: object) -> Trained:
    each = jax.vmap(functools.partial(train, network, epochs), (None, None, 0))
    return devices.split_last(each, mesh)(*arguments)


def _in_pieces(rows: jax.Array | np.ndarray) -> jax.Array:
    """The last piece is filled up from the start."""
    return jnp.resize(rows, (-(-len(rows) // PIECE), PIECE))
