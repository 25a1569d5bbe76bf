import logging
import os

import hypothesis
import jax
import pytest

from scfa_jax.runtime import hosts
from scfa_jax.runtime.devices import tune_process

jax.config.update("jax_num_cpu_devices", 4)
# The models here are tiny, so compiling them takes far longer than running them.
os.environ["XLA_FLAGS"] = f"--xla_backend_optimization_level=0 {os.environ.get('XLA_FLAGS', '')}"
# Accelerators would otherwise multiply float32 at a lower precision than the equalities need.
jax.config.update("jax_default_matmul_precision", "highest")

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50)
hypothesis.settings.load_profile("seeded")


def pytest_configure(config):
    if config.option.markexpr != "real_weights":
        os.environ["HF_HUB_OFFLINE"] = "1"
        # The hub's stand-in answers at once, and a very long timeout overflows in the client.
        os.environ.pop("HF_HUB_ETAG_TIMEOUT", None)


def pytest_collection_modifyitems(items):
    """Starts with the files that train, so that the quick ones fill the workers' last minutes."""
    items.sort(key=lambda item: item.path.parent.name not in ("tests", "training"))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["SCFA_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    tune_process()  # Many tests compile the same step.


@pytest.fixture
def one_device(monkeypatch):
    """Trains on one of the four devices. Their number changes the dropout masks."""
    monkeypatch.setattr(hosts, "all_devices", lambda: jax.devices()[:1])


@pytest.fixture(autouse=True)
def plain_logging():
    """The command takes the package's log for itself, which would hide it from `caplog`."""
    log = logging.getLogger("scfa_jax")
    log.handlers, log.propagate = [], True
    log.setLevel(logging.NOTSET)
