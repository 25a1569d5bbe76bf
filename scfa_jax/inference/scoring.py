"""Running the model over a dataset."""

from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float
from tqdm import tqdm

from scfa_jax.batch import Batch
from scfa_jax.data.batching import batches
from scfa_jax.data.dataset import Dataset
from scfa_jax.data.plan import Capacity, enlarge, judged_of, plan_steps, turns_of
from scfa_jax.devices import shardings
from scfa_jax.model.scfa import SCFA
from scfa_jax.pretrained.bert import BertSizes
from scfa_jax.run.folder import Inputs
from scfa_jax.settings import Settings


def build_model(settings: Settings, inputs: Inputs) -> SCFA:
    bert = BertSizes(**inputs.bert) if inputs.bert else None
    return SCFA(settings, len(inputs.emotions), len(inputs.vocabulary), bert)


class Scorer:
    """Always in float32: in bfloat16 a turn's probabilities would shift with its neighbours."""

    def __init__(self, settings: Settings, inputs: Inputs) -> None:
        model = build_model(settings, inputs)

        def forward(variables: Any, batch: Batch) -> Array:
            return jax.nn.log_softmax(model.apply(variables, batch))  # type: ignore[arg-type]

        self._emotions, self._capacity = len(inputs.emotions), Capacity(**inputs.capacity)
        self._whole, by_rows = shardings(jax.local_devices())
        self._constants = jax.device_put(inputs.constants, self._whole)
        self._forward = jax.jit(forward, in_shardings=(self._whole, by_rows))

    def log_probabilities(
        self, weights: dict[str, Any], dataset: Dataset
    ) -> Float[np.ndarray, "turns emotions"]:
        """In the dataset's order."""
        variables = jax.device_put(weights, self._whole) | {"constants": self._constants}
        capacity = enlarge(self._capacity, dataset)
        steps = plan_steps(dataset, capacity)
        stream = batches(dataset, steps, capacity, jax.local_device_count())
        result = np.empty((len(dataset.turns), self._emotions), np.float32)
        bar = tqdm(stream, "Scoring", len(steps), leave=False, disable=None, delay=1)
        for batch, step in zip(bar, steps, strict=True):
            judged = judged_of(step)
            values = np.asarray(self._forward(variables, batch))[: len(judged)]
            result[turns_of(step)[judged]] = values[judged]
        return result
