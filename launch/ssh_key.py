"""Whether gcloud can reach several hosts at once, when it cannot ask for a passphrase."""

import shlex
import subprocess
from pathlib import Path

from launch.errors import LaunchError


def check_ssh_key() -> None:
    """Raises now what would otherwise fail after the wait in the queue, on a TPU that is billed."""
    key = Path.home() / ".ssh/google_compute_engine"
    if in_agent := _words("ssh-add", "-l"):
        # gcloud refuses an agent that has only other keys, even if its own has no passphrase.
        fingerprint = _words("ssh-keygen", "-lf", str(key))[1:2]
        if fingerprint and fingerprint[0] in in_agent:
            return
    elif not key.exists() or _words("ssh-keygen", "-y", "-P", "", "-f", str(key)):
        return  # Under --quiet, gcloud makes a missing key with no passphrase.
    steps = [] if key.exists() else [shlex.join(["ssh-keygen", "-t", "rsa", "-f", str(key)])]
    steps.append(shlex.join(["ssh-add", str(key)]))
    raise LaunchError(
        f"A TPU of several hosts needs gcloud's key in a running ssh-agent: {' && '.join(steps)}"
    )


def _words(*command: str) -> list[str]:
    """What a command prints, or nothing if it fails."""
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
        )
    except FileNotFoundError:
        raise LaunchError(f"{command[0]} is not on PATH. Install OpenSSH's client.") from None
    return [] if done.returncode else done.stdout.split()
