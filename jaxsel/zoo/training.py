"""Training many models of one architecture at once."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh

from jaxsel.engine import devices
from jaxsel.engine.checkpoints import Checkpoints
from jaxsel.engine.dispatch import Execution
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

    probabilities: np.ndarray  # [n, C]
    embeddings: np.ndarray  # [n, any]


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
    return Trained._make(map(jnp.nan_to_num, (jax.nn.softmax(logits), features)))


def train_many(
    network: Network, epochs: int, images: Images, courses: Course, execution: Execution
) -> Trained:
    """Under vmap, and shared out over the devices."""
    require_count("epochs", epochs)
    mesh, count = devices.mesh(execution.devices), len(courses.seed)
    padded = np.resize(np.arange(count), -(-count // mesh.size) * mesh.size)
    arguments = images.pixels, images.labels, jax.tree.map(lambda leaf: leaf[padded], courses)
    call = functools.partial(_train_on_mesh, network, epochs, mesh)
    shapes, is_done = jax.eval_shape(call, *arguments), np.zeros(count, bool)
    trained = jax.tree.map(lambda s: np.zeros((count, *s.shape[1:]), s.dtype), shapes)

    inputs = repr(network), epochs, images.sha256, courses
    checkpoints = execution.checkpoints and Checkpoints(execution.checkpoints, inputs)
    if checkpoints:
        checkpoints.restore(is_done, trained)
    if not is_done.all():
        trained = jax.tree.map(
            lambda leaf: np.asarray(leaf)[:count], jax.block_until_ready(call(*arguments))
        )
        if checkpoints:
            checkpoints.save(np.arange(count), trained)
    return trained


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _train_on_mesh(network: Network, epochs: int, mesh: Mesh, *arguments: object) -> Trained:
    each = jax.vmap(functools.partial(train, network, epochs), (None, None, 0))
    return devices.split_last(each, mesh)(*arguments)


def _in_pieces(rows: jax.Array | np.ndarray) -> jax.Array:
    """The last piece is filled up from the start."""
    return jnp.resize(rows, (-(-len(rows) // PIECE), PIECE))
