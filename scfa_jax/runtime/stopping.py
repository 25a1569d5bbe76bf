"""SIGTERM and Ctrl-C as requests to save and stop."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any


@contextlib.contextmanager
def stop_requests() -> Iterator[Callable[[], int]]:
    """Yields a function that gives the signal received, or 0. A second Ctrl-C stops at once."""
    received = 0

    def note(number: int, _: Any) -> None:
        nonlocal received
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        received = int(number)

    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield lambda: received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
