"""Text encoding, eq. 1-3: word vectors and a BiGRU."""

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from scfa_jax.batch import PAD, Rows
from scfa_jax.model.gru import gru_update
from scfa_jax.model.utterances import UtteranceModule, Utterances
from scfa_jax.runtime.cpu_matmul import matmul
from scfa_jax.runtime.scan import Multiply, scan_with_kernels


class BiGRU(nn.Module):
    """Eq. 3 over rows that hold several turns: the state starts from zero at each turn's edge."""

    units: int
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(
        self, x: Float[Array, "rows words features"], turn: Int[Array, "rows words"]
    ) -> Float[Array, "rows words width"]:
        # Axis 0 of the weights is the direction: one scan runs both, which halves its steps.
        init, gates = nn.initializers.lecun_normal(batch_axis=0), 3 * self.units
        input_kernel = self.param("input_kernel", init, (2, x.shape[-1], gates))
        input_bias = self.param("input_bias", nn.initializers.zeros, (2, gates))
        state_kernel = self.param("state_kernel", init, (2, self.units, gates))
        state_bias = self.param("state_bias", nn.initializers.zeros, (2, 1, gates))

        def step(multiply: Multiply, h: Array, inputs: tuple[Array, ...]) -> tuple[Array, Array]:
            from_input, continues, bias = inputs
            h = jnp.where(continues[..., None], h, 0)
            h = gru_update(from_input, multiply(0, h) + bias, h)
            return h, h

        x, turn = x.swapaxes(0, 1), turn.T
        ahead, behind = (matmul(x, input_kernel[i], self.dtype) + input_bias[i] for i in range(2))
        order = jnp.stack([turn, turn[::-1]], 1)
        inputs = (
            jnp.stack([ahead, behind[::-1]], 1),
            order == jnp.roll(order, 1, 0),
            jnp.broadcast_to(state_bias, (len(x), *state_bias.shape)),
        )
        h = scan_with_kernels(step, [state_kernel], jnp.zeros((2, x.shape[1], self.units)), inputs)
        return jnp.concatenate([h[:, 0], h[::-1, 1]], -1).swapaxes(0, 1)


class GloveGru(UtteranceModule):
    """Eq. 1-3. Without word vectors among the constants, it learns `sizes` embeddings."""

    @nn.compact
    def __call__(self, rows: Rows, turns: int, *, train: bool) -> Utterances:
        width, dropout = self.settings.model.width, self.settings.text.dropout
        vectors: Array | None = self.get_variable("constants", "vectors")
        if vectors is None:
            vectors = self.param("vectors", nn.initializers.normal(0.3), (self.sizes, width))
        embedded = jnp.where((rows.turn != PAD)[..., None], jnp.take(vectors, rows.values, 0), 0)
        embedded = nn.Dropout(dropout, rng_collection="rows")(embedded, not train)
        states = BiGRU(width // 2, self.dtype, name="bigru")(embedded, rows.turn)
        return Utterances(
            encoding=self.max_by_turn(states, rows.turn, turns),
            original=self.mean_by_turn(embedded, rows.turn, turns),
            present=self.present(rows.turn, turns),
        )
