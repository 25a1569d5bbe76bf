"""One TPU, through gcloud."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from launch.errors import CloudError, LaunchError, NotOursError, WorkerError
from launch.job import Job

LABEL = "scfa-launch"
NODES, QUEUE = "tpu-vm", "queued-resources"
# The API refuses to delete a queued resource in these states, even with --force.
IN_TRANSITION = ("CREATING", "PROVISIONING", "SUSPENDING", "DELETING")
# A stock-out has the same status code as a lack of quota, so only the words tell them apart.
LASTING = re.compile(
    r"quota|permission|billing|UNAUTHENTICATED|INVALID_ARGUMENT|NOT_FOUND|unrecognized argument",
    re.IGNORECASE,
)
RATE_LIMIT = re.compile(r"per ?minute", re.IGNORECASE)


@dataclass(frozen=True)
class Tpu:
    state: str  # The node's, or the queued resource's while that is not active.
    workers: int
    cause: str = ""  # Why its request failed.

    @property
    def ready(self) -> bool:
        return self.state == "READY"

    @property
    def dead(self) -> bool:
        """It will not come back by itself, yet it holds the name and the quota."""
        return self.state in ("PREEMPTED", "TERMINATED", "STOPPED", "SUSPENDED", "FAILED")


@dataclass(frozen=True)
class Cloud:
    job: Job
    dry_run: bool

    def look(self) -> Tpu | None:
        """Refuses a TPU of our name that we did not create."""
        request = self._find(QUEUE) if self.job.machine.queued else None
        node = self._find(NODES)
        if request and (request["state"]["state"] != "ACTIVE" or not node):
            error = request["state"].get("failedData", {}).get("error", {})
            return Tpu(request["state"]["state"], workers=0, cause=error.get("message", ""))
        return Tpu(node["state"], len(node.get("networkEndpoints", []))) if node else None

    def create(self) -> None:
        machine = self.job.machine
        flags = [f"--accelerator-type={machine.type}", f"--labels={LABEL}={self.job.mark}"]
        flags += ["--spot"] * machine.spot + machine.create_flags
        if machine.queued:
            flags += [f"--node-id={machine.name}", f"--runtime-version={machine.runtime}"]
        else:
            flags += [f"--version={machine.runtime}"]
        try:
            self._change(
                QUEUE if machine.queued else NODES, "create", machine.name, *flags, capture=True
            )
        except CloudError as error:
            raise creation_error(str(error)) from None

    def delete(self) -> Tpu | None:
        """Deletes the TPU, or returns it if it cannot be deleted in its present state."""
        # Whatever the caller saw, the name may have changed hands since.
        if not (tpu := self.look()):
            return None
        if not self.job.machine.queued:
            self._change(NODES, "delete", self.job.machine.name)
        elif tpu.state in IN_TRANSITION and not self.dry_run:
            return tpu
        else:
            self._change(QUEUE, "delete", self.job.machine.name, "--force")
        return None

    def send(self, file: Path) -> None:
        """Into the home folder of every worker."""
        target = f"{self.job.machine.name}:{file.name}"
        self._change(NODES, "scp", str(file), target, "--worker=all", error=WorkerError)

    def ssh(self, script: str, *, worker: str = "all", capture: bool = False) -> str:
        """gcloud runs the script again if the connection drops, so it must bear that."""
        flags = [self.job.machine.name, f"--worker={worker}", f"--command={script}"]
        return self._change(NODES, "ssh", *flags, error=WorkerError, capture=capture)

    def _find(self, kind: str) -> dict[str, Any] | None:
        if self.dry_run and not shutil.which("gcloud"):
            return None
        # `describe` fails alike for a missing TPU and for a missing network; `list` does not.
        listing = _run(self._command(kind, "list", "--format=json"), CloudError, capture=True)
        name = self.job.machine.name
        for found in json.loads(listing):
            if found["name"].rpartition("/")[2] == name:
                if _labels(found).get(LABEL) != self.job.mark:
                    raise NotOursError(
                        f"{name} exists in {self.job.machine.zone}, but was not created from "
                        "here, so it is left alone. Start under another name."
                    )
                return found
        return None

    def _change(
        self, *words: str, error: type[LaunchError] = CloudError, capture: bool = False
    ) -> str:
        command = self._command(*words)
        if self.dry_run:
            print(shlex.join(command))
            return ""
        return _run(command, error, capture=capture)

    def _command(self, *words: str) -> list[str]:
        place = [f"--project={self.job.machine.project}", f"--zone={self.job.machine.zone}"]
        return ["gcloud", "compute", "tpus", *words, *place, "--quiet"]


def creation_error(message: str) -> LaunchError:
    """A `CloudError` if asking again may help, as after a stock-out."""
    # The first line is ours, and has names that the user chose.
    cause = message.partition("\n")[2]
    is_lasting = LASTING.search(cause) and not RATE_LIMIT.search(cause)
    return LaunchError(message) if is_lasting else CloudError(message)


def _labels(resource: dict[str, Any]) -> dict[str, str]:
    """A queued resource has none of its own, only those of the node that it asks for."""
    specifications = resource.get("tpu", {}).get("nodeSpec")
    node = specifications[0].get("node", {}) if specifications else resource
    return node.get("labels", {})


def _run(command: list[str], error: type[LaunchError], *, capture: bool) -> str:
    sys.stdout.flush()
    pipe = subprocess.PIPE if capture else None
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, errors="replace"
        )
    except FileNotFoundError:
        raise LaunchError("gcloud is not on PATH. Install the Google Cloud CLI.") from None
    if done.returncode:
        reason = f":\n{done.stderr.strip()}" if capture else "; its messages are above."
        raise error(f"`{' '.join(command[:5])}` ended with status {done.returncode}{reason}")
    return done.stdout or ""
