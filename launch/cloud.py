"""One TPU, through gcloud."""

import json
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from launch.errors import CloudError, LaunchError, WorkerError
from launch.job import Job

LABEL = "scfa-launch"
NODES, QUEUE = "tpu-vm", "queued-resources"


@dataclass(frozen=True)
class Tpu:
    state: str  # The node's, or the queued resource's while that is not active.
    workers: int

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
            return Tpu(request["state"]["state"], workers=0)
        return Tpu(node["state"], len(node.get("networkEndpoints", []))) if node else None

    def create(self) -> None:
        machine = self.job.machine
        flags = [f"--accelerator-type={machine.type}", f"--labels={LABEL}={self.job.mark}"]
        flags += ["--spot"] * machine.spot + machine.create_flags
        if machine.queued:
            flags += [f"--node-id={machine.name}", f"--runtime-version={machine.runtime}"]
            self._change(QUEUE, "create", machine.name, *flags)
        else:
            self._change(NODES, "create", machine.name, *flags, f"--version={machine.runtime}")

    def delete(self) -> None:
        if not self.look():  # Whatever the caller saw, the name may have changed hands since.
            return
        if self.job.machine.queued:
            self._change(QUEUE, "delete", self.job.machine.name, "--force")
        else:
            self._change(NODES, "delete", self.job.machine.name)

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
                    raise LaunchError(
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
