"""The device memory that XLA plans for a fine-tuning step. Prints a line of JSON.

    python -m benchmarks.memory meld:pretrained,text_only data.root=meld train.remat=true

It compiles the step for this machine's first device, and never runs it.
"""

import argparse
import functools
import json

import jax
import numpy as np

from scfa_jax.config import load_settings
from scfa_jax.data.batching import make_batch
from scfa_jax.data.plan import step_parts, training_capacity
from scfa_jax.experiments.prepare import prepare
from scfa_jax.parts import Parts
from scfa_jax.runtime.precision import compute_dtype
from scfa_jax.training.state import initial_state
from scfa_jax.training.step import StepConstants, train_step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("config")
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE")
    options = parser.parse_args()

    settings = load_settings(options.config, dict(each.split("=", 1) for each in options.settings))
    datasets, spec, weights = prepare(parts := Parts(settings), ["train"])
    model = parts.model(len(spec.emotions)).clone(dtype=compute_dtype(settings.train.precision))
    data = datasets["train"]
    batch = make_batch(data, data.training_windows[:1], training_capacity(data, settings))
    given = weights | {"constants": spec.constants}
    state = jax.eval_shape(functools.partial(initial_state, model), jax.random.key(0), given, batch)
    fixed = StepConstants(0, np.ones(model.emotions, np.float32), spec.constants)
    step = jax.jit(functools.partial(train_step, model), donate_argnums=0)
    plan = (
        step.lower(state, fixed, [batch] * step_parts(data, settings)).compile().memory_analysis()
    )
    sizes = {"state_gb": plan.argument_size_in_bytes, "scratch_gb": plan.temp_size_in_bytes}
    print(json.dumps({name: round(size / 1e9, 1) for name, size in sizes.items()} | vars(options)))


if __name__ == "__main__":
    main()
