"""What every command does with its process: start JAX, and print the result."""

import json
import logging
from typing import Any


def start_jax(
    *, distributed: bool = False, cores_as_devices: bool = False, cpu_only: bool = False
) -> None:
    from scfa_jax.runtime import hosts
    from scfa_jax.runtime.devices import make_cores_devices, start_devices, tune_process

    tune_process(distributed=distributed)
    if distributed:
        hosts.connect()
    elif cores_as_devices:
        make_cores_devices()
    start_devices(cpu_only=cpu_only)
    hosts.gather(None)  # The first exchange has a short timeout, so it precedes any slow work.
    if not hosts.is_leader():
        logging.getLogger("scfa_jax").setLevel(logging.ERROR)


def print_json(result: dict[str, Any]) -> None:
    print(json.dumps(result, indent=2))
