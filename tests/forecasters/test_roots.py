import functools
import re

import jax
import numpy as np
import pytest
from scipy import linalg

from jaxsel.forecasters import roots

FACTORS = np.random.default_rng(0).normal(size=(7, 5, 9))
MATRICES = np.float32(FACTORS @ FACTORS.swapaxes(1, 2))


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (roots.root, np.linalg.cholesky),
        (roots.root_of_inverse, lambda matrix: np.linalg.inv(np.linalg.cholesky(matrix)).T),
        (functools.partial(roots.power, exponent=0.5), linalg.sqrtm),
    ],
)
def test_a_batch_is_right_and_never_reaches_lapack_as_one(function, expected):
    batched = jax.jit(jax.vmap(function))
    np.testing.assert_allclose(batched(MATRICES), list(map(expected, MATRICES)), atol=1e-4)
    calls = re.findall(r"@lapack_.*", batched.lower(MATRICES).as_text())
    assert calls
    assert not any("7x5x5" in call for call in calls)
