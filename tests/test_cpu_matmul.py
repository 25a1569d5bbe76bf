import jax
import jax.numpy as jnp
import numpy as np
import pytest

from scfa_jax.runtime.cpu_matmul import matmul
from tests.tiny import assert_close


@pytest.mark.parametrize("sizes", [(24, 16, 40), (1, 3, 2), (5, 1, 1)])
def test_bfloat16_products_and_their_gradients_round_only_their_inputs(sizes, monkeypatch):
    monkeypatch.setattr("scfa_jax.runtime.cpu_matmul.cpu_has_bfloat16", lambda: True)
    m, k, n = sizes
    rng = np.random.default_rng(0)
    x, w, dy = (np.float32(rng.integers(-99, 99, s) / 8) for s in ((2, m, k), (k, n), (2, m, n)))

    @jax.jit(static_argnums=0)
    def results(dtype, x, w, dy):
        y, back = jax.vjp(lambda x, w: matmul(x, w, dtype), x, w)
        return y, back(dy)

    with jax.default_device(jax.devices("cpu")[0]):
        assert_close(results(jnp.bfloat16, x, w, dy), results(jnp.float32, x, w, dy))
