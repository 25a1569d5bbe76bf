"""What can be known of accelerators without one."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from scfa_jax.training.state import initial_state
from scfa_jax.training.step import StepConstants, train_step
from tests import tiny
from tests.tiny_encoders import write_bert, write_whisper


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("platforms")
    manifest = tiny.write_manifest(folder / "calls.csv", tiny.conversations(folder, [3] * 4))
    encoders = {
        "text__encoder": write_bert(folder / "bert"),
        "audio__encoder": write_whisper(folder / "whisper"),
        "text__window_tokens": 32,
    }

    def built(variants, dtype, **changes):
        settings = tiny.settings(variants, data__root=manifest, **encoders, **changes)
        _, prepared, model, initial, batch = tiny.prepared_model(settings)
        model = model.clone(dtype=dtype)
        start = functools.partial(initial_state, model, jax.random.key(0), initial, batch)
        fixed = StepConstants(0, np.ones(model.emotions, np.float32), prepared.spec.constants)
        return jax.jit(functools.partial(train_step, model)), start, fixed, [batch]

    return built


@pytest.mark.parametrize("variants", ["", "pretrained"])
def test_the_step_lowers_for_tpu_and_cuda_without_the_cpus_code(build, variants, monkeypatch):
    step, start, *rest = build(variants, jnp.bfloat16)
    assert "LayoutConstraint" in step.lower(jax.eval_shape(start), *rest).as_text()
    step, start, *rest = build(variants, jnp.bfloat16)
    monkeypatch.setattr(jax, "default_backend", lambda: "tpu")
    for platform in ("tpu", "cuda"):
        lowered = step.trace(jax.eval_shape(start), *rest).lower(lowering_platforms=(platform,))
        assert "LayoutConstraint" not in lowered.as_text()
        exported = jax.export.export(step, platforms=[platform])(jax.eval_shape(start), *rest)
        assert "xbf16>" in exported.mlir_module()


def test_rematerialisation_changes_no_gradient(build):
    def moments(remat):
        step, start, *rest = build("pretrained,text_only", jnp.float32, train__remat=remat)
        state = jax.jit(start)()
        assert ("optimization_barrier" in step.lower(state, *rest).as_text()) == remat
        return step(state, *rest)[0].optimizer

    tiny.assert_close(moments(True), moments(False), 1e-6)
