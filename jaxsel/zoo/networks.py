"""Three small architectures, as pure functions.

Each is written once, as a function of `weight` and the images. `weight(*shape)` hands out the
next array: a new one while initialising, and a trained one afterwards.
"""

import dataclasses
import itertools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp

from jaxsel.errors import InputError, require_count, unknown_name

Weight = Callable[..., jax.Array]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Network:
    """ResNet-50 is blocks=(3, 4, 6, 3), width=64, bottleneck=True."""

    architecture: str
    num_classes: int
    width: int
    blocks: tuple[int, ...]  # in each stage of a residual network
    bottleneck: bool

    def __post_init__(self) -> None:
        if self.architecture not in ARCHITECTURES:
            raise unknown_name("architecture", self.architecture, ARCHITECTURES)
        if not self.blocks:
            raise InputError("network.blocks is empty.")
        require_count("network.width", self.width)
        require_count("network.blocks", min(self.blocks))

    def init(self, key: jax.Array, images: jax.Array) -> list[jax.Array]:
        """He's initialisation, with zeros for biases."""
        shapes = []
        jax.eval_shape(lambda: self._forward(lambda *s: shapes.append(s) or jnp.zeros(s), images))  # type: ignore[func-returns-value]
        sizes = [math.prod(shape) for shape in shapes]
        draws = jnp.split(
            jax.random.normal(key, (sum(sizes),)), [*itertools.accumulate(sizes)][:-1]
        )
        return [
            draw.reshape(shape) * (len(shape) > 1) * math.sqrt(2 / math.prod(shape[:-1]))
            for draw, shape in zip(draws, shapes, strict=True)
        ]

    def apply(self, weights: list[jax.Array], images: jax.Array) -> tuple[jax.Array, jax.Array]:
        """[n, C] The logits of images [n, height, width, channels], and [n, any] the last layer."""
        remaining = iter(weights)
        return self._forward(lambda *shape: next(remaining), images)

    def _forward(self, weight: Weight, images: jax.Array) -> tuple[jax.Array, jax.Array]:
        features = ARCHITECTURES[self.architecture](self, weight, 2 * images - 1)
        return _dense(weight, features, self.num_classes), features


def mlp(network: Network, weight: Weight, x: jax.Array) -> jax.Array:
    x = x.reshape(len(x), -1)
    for _ in range(2):
        x = jax.nn.relu(_dense(weight, x, 8 * network.width))
    return x


def cnn(network: Network, weight: Weight, x: jax.Array) -> jax.Array:
    for stage in range(2):
        x = jax.nn.relu(_convolve(weight, x, network.width << stage, stride=1 + stage))
    return jax.nn.relu(_dense(weight, x.reshape(len(x), -1), 8 * network.width))


def resnet(network: Network, weight: Weight, x: jax.Array) -> jax.Array:
    x = jax.nn.relu(_convolve(weight, x, network.width))
    for stage, blocks in enumerate(network.blocks):
        width = network.width << stage
        layers = (
            [(width, 1), (width, 3), (4 * width, 1)] if network.bottleneck else [(width, 3)] * 2
        )
        for block in range(blocks):
            stride = 2 if stage and not block else 1
            branch = _convolve(weight, x, *layers[0], stride)
            for layer in layers[1:]:
                branch = _convolve(weight, jax.nn.relu(branch), *layer)
            if branch.shape != x.shape:
                x = _convolve(weight, x, branch.shape[-1], 1, stride)
            x = jax.nn.relu(x + branch)
    return x.mean(axis=(1, 2))


ARCHITECTURES = {build.__name__: build for build in (mlp, cnn, resnet)}


def _dense(weight: Weight, x: jax.Array, size: int) -> jax.Array:
    return x @ weight(x.shape[-1], size) + weight(size)


def _convolve(
    weight: Weight, x: jax.Array, channels: int, size: int = 3, stride: int = 1
) -> jax.Array:
    """Normalised over each image, not over the batch, so that a batch can be taken in pieces."""
    _, height, width, _ = x.shape
    padded = jnp.pad(x, [(0, 0), *[(size // 2, size // 2)] * 2, (0, 0)])
    # Under vmap a convolution becomes a grouped one, at which XLA's CPU backend is very slow.
    shifts = itertools.product(range(size), repeat=2)
    patches = [padded[:, i : i + height : stride, j : j + width : stride] for i, j in shifts]
    x = jnp.concatenate(patches, axis=-1) @ weight(size * size * x.shape[-1], channels)
    return jax.nn.standardize(x, axis=(1, 2, 3)) * (1 + weight(channels)) + weight(channels)
