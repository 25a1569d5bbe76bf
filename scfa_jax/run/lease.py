"""One writer for a remote run. Nothing there drops a dead process's lock, so it is renewed."""

import contextlib
import itertools
import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterator

from scfa_jax.errors import UserError
from scfa_jax.storage.remote import Remote

log = logging.getLogger(__name__)

NAME = ".lease"
BEAT = 5.0  # Seconds between renewals.
MISSED_BEATS = 6  # After these, the holder counts as dead. No two clocks are compared.


@contextlib.contextmanager
def lease(remote: Remote) -> Iterator[Callable[[], None]]:
    """Yields a check that raises once another process has taken over."""
    owner, released = uuid.uuid4().hex.encode(), threading.Event()
    taken = UserError(f"Another process is training in {remote.url}. Stop it, or use another one.")

    def check() -> None:
        if not (remote.read(NAME) or b"").startswith(owner):
            raise taken

    def renew() -> None:
        for beat in itertools.takewhile(lambda _: not released.wait(BEAT), itertools.count()):
            with contextlib.suppress(UserError):  # The next save reports it, if it lasts.
                check()
                remote.write(NAME, b"%s %d" % (owner, beat))

    if held := remote.read(NAME):
        log.info("Waiting to see whether the last process in %s is still alive", remote.url)
        for _ in range(MISSED_BEATS):
            time.sleep(BEAT)
            if remote.read(NAME) not in (held, None):
                raise taken
    remote.write(NAME, owner)
    time.sleep(BEAT / 5)  # Of two that start at once, the later write wins.
    check()
    (thread := threading.Thread(target=renew, daemon=True)).start()
    try:
        yield check
    finally:
        released.set()
        thread.join()
        with contextlib.suppress(UserError):
            check()
            remote.delete(NAME)
