"""The `scfa` command: dispatch and errors. Libraries are imported only once they are needed."""

import gc
import logging
import os
import sys
from collections.abc import Sequence

from scfa_jax.errors import Stopped, UserError
from scfa_jax.runtime.allocator import restart_with_huge_pages

log = logging.getLogger("scfa_jax")

EXHAUSTED = {
    "No space left": "the cache's disk is full. Free some space, or set SCFA_CACHE to another one.",
    "RESOURCE_EXHAUSTED": "the device ran out of memory. Lower --config.data.window_turns if "
    "conversations are long; else try --config.train.accumulate=2 or --config.train.remat=true.",
}


def main(arguments: Sequence[str] | None = None) -> int:
    from scfa_jax.flags import parse

    options, overrides = parse(sys.argv[1:] if arguments is None else arguments)
    trains = options.command in ("train", "sweep")
    # Not through the root logger, which Abseil configures as it likes.
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.handlers[0].addFilter(_mark_warnings)
    log.setLevel(logging.INFO)
    try:
        options.run(options, overrides)
        sys.stdout.flush()
    except BrokenPipeError:  # As under `| head`. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (UserError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except RuntimeError as error:
        # The libraries' compiled parts have no other error type.
        if not (found := [advice for sign, advice in EXHAUSTED.items() if sign in str(error)]):
            raise
        print(f"Error: {found[0]}", file=sys.stderr)
        return 1
    except Stopped as stop:
        print("Saved and stopped. Training resumes with the same command.", file=sys.stderr)
        return stop.status
    except KeyboardInterrupt:
        advice = " Training resumes with the same command." * trains
        print(f"Stopped.{advice}", file=sys.stderr)
        return 130
    return 0


def _mark_warnings(record: logging.LogRecord) -> bool:
    if record.levelno >= logging.WARNING:
        record.msg = f"Warning: {record.msg}"
    return True


def program() -> None:
    if {"eval", "predict", "-h", "--help", "--version"}.isdisjoint(sys.argv[1:2]):
        restart_with_huge_pages()
    gc.set_threshold(100_000)  # Imports and tracing make millions of objects, and little garbage.
    sys.exit(main())


if __name__ == "__main__":
    program()
