"""A cloud and a cluster in a folder, which the programs in stand_ins/ act on."""

import os
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from launch.__main__ import main

STAND_INS = Path(__file__).parent / "stand_ins"
RUN = "gs://bucket/run"
AWKWARD = [
    "two  words",
    "it's",
    '"quoted"',
    "$(touch hit)",
    "`touch hit`; *",
    "a\nb",
    "\\",
    "",
    "é",
]
NAP = time.sleep  # Tests replace time.sleep, to act between the launcher's looks.


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        NAP(0.01)


@dataclass
class World:
    folder: Path

    def start(self, *flags, scfa=("--config=demo",)):
        machine = ["--project=p", "--zone=z", "--type=v5litepod-4", f"--workdir={RUN}"]
        return main(["start", "box", *machine, "--poll=0.01", *flags, "--", *scfa])

    def run(self, command, *flags):
        return main([command, "box", *["--poll=0.01"] * (command in ("resume", "delete")), *flags])

    def write(self, name, text=""):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def lines(self, name):
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []

    def changes(self):
        return [call for call in self.lines("calls") if call.endswith(("create", "delete"))]

    def resources(self):
        kinds = ("tpu-vm", "queued-resources")
        return [kind for kind in kinds if (self.folder / kind / "box").exists()]

    def homes(self):
        return sorted(self.folder.glob("tpu-vm/box/worker*"))

    def trainers(self, count):
        """JAX_PLATFORMS and the arguments of every trainer so far, once there are so many."""
        wait_for(lambda: len(list(self.folder.glob("trainers/[0-9]*"))) >= count)
        return [path.read_text().split("\0")[:-1] for path in self.folder.glob("trainers/[0-9]*")]

    def cut_power(self):
        """Kills the trainers and the scripts that would have noted their end."""
        for home in self.homes():
            pid, lock = home / "scfa/pid", home / "scfa/lock"
            if lock.exists() and subprocess.run(["flock", "-sn", lock, "true"]).returncode:
                wait_for(pid.read_text)
                try:
                    group = os.getpgid(int(pid.read_text()))
                    assert group != os.getpgid(0), "the trainer is not detached"
                    os.killpg(group, signal.SIGKILL)
                except ProcessLookupError:
                    pass
                subprocess.run(["flock", "-s", lock, "true"], check=True, timeout=30)

    def preempt(self):
        self.cut_power()
        if "queued-resources" in self.resources():
            self.write("queued-resources/box/states", "SUSPENDING\nSUSPENDED\n")
            shutil.rmtree(self.folder / "tpu-vm/box")
        else:
            self.write("tpu-vm/box/states", "PREEMPTED\n")
