"""Several processes that train one model. Only the first, the leader, touches the run's folder.

Every process must make these calls in the same order. With one process they cost nothing.
"""

import contextlib
import functools
import json
import os
import sys
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from scfa_jax.errors import UserError

VARIABLES = ("JAX_COORDINATOR_ADDRESS", "JAX_NUM_PROCESSES", "JAX_PROCESS_ID")
# For the others to end too. One that fails within an epoch cannot tell them, and this stops them.
PARTING_SECONDS = 20


def connect() -> None:
    """Joins the other processes. JAX finds them by itself on a TPU pod and under Slurm."""
    # The collective libraries report on standard output, which is for results.
    sys.stdout = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    # It would swallow a SIGTERM that comes before training does.
    jax.config.update("jax_enable_preemption_service", False)
    address, count, number = map(os.environ.get, VARIABLES)
    join = functools.partial(jax.distributed.initialize, shutdown_timeout_seconds=PARTING_SECONDS)
    try:
        if address and count and number:
            join(address, int(count), int(number), cluster_detection_method="deactivate")
        else:
            join()
    except (ValueError, RuntimeError) as error:
        raise UserError(
            f"--distributed found no other processes ({error}). Outside a TPU pod or Slurm, "
            f"set {', '.join(VARIABLES)}."
        ) from error


def is_leader() -> bool:
    return jax.process_index() == 0


def all_devices() -> list[jax.Device]:
    """All devices, ordered by process so that each process builds one stretch of a batch's rows."""
    return sorted(jax.devices(), key=lambda device: (device.process_index, device.id))


def gather(value: Any) -> list[Any]:
    """Collects a JSON value from every process, and returns them in the processes' order."""
    if jax.process_count() == 1:
        return [value]
    text = json.dumps(value).encode()
    # A power of two, since each length is compiled.
    size = 2 ** int(multihost_utils.process_allgather(np.int32(len(text))).max()).bit_length()
    rows = multihost_utils.process_allgather(np.frombuffer(text.ljust(size), np.uint8))
    return [json.loads(row.tobytes()) for row in rows]


def leaders_arrays(tree: Any) -> Any:
    """Copies the leader's arrays to every process, one at a time to save device memory."""
    if jax.process_count() == 1:
        return tree
    return jax.tree.map(multihost_utils.broadcast_one_to_all, jax.device_get(tree))


def local_copy(tree: Any) -> Any:
    """Takes this process's copy of arrays that are replicated on every device."""
    return jax.tree.map(lambda x: x.addressable_data(0), tree)


@contextlib.contextmanager
def together() -> Iterator[None]:
    """A fault in one process stops them all, with its message. They would otherwise wait for it."""
    try:
        yield
    except Exception as error:
        gather(str(error))
        raise
    for process, fault in enumerate(gather(None)):
        if fault is not None:
            raise UserError(f"Process {process} failed: {fault}")
