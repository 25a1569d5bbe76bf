import jax
import pytest

from scfa_jax.runtime.probe import probe


def test_a_device_that_is_listed_must_also_convolve(monkeypatch, capsys):
    probe("cpu")
    assert capsys.readouterr().out.count("CpuDevice") == jax.local_device_count("cpu")
    monkeypatch.setattr(jax.lax, "conv", lambda images, *_: images * 0)
    with pytest.raises(AssertionError, match="On "):
        probe("cpu")
