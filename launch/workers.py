"""What the launcher does on a TPU's hosts, most of it by calling worker.sh there."""

import re
import shlex
import tempfile
from pathlib import Path

from launch.archives import copies_stamp, pack_copies
from launch.cloud import Cloud, Tpu
from launch.errors import WorkerError
from launch.job import is_remote

# From the home folder, where ssh starts.
PROJECT, FILES, STAMP = "scfa/project", "scfa/files", "scfa/files.stamp"
SCRIPT = f"{PROJECT}/launch/worker.sh"


def install(cloud: Cloud) -> None:
    cloud.send(cloud.job.snapshot)
    unpack = f"tar -xzf {cloud.job.snapshot.name} -C {PROJECT}"
    cloud.ssh(f"rm -rf {PROJECT} && mkdir -p {PROJECT} && {unpack} && {_call('install', 'tpu')}")
    # A call of its own: the hosts of a slice wait for each other, and not for long.
    cloud.ssh(_call("check", "tpu"))


def copy_files(cloud: Cloud, tpu: Tpu) -> None:
    job = cloud.job
    if not job.copies:
        return
    stamp = copies_stamp(job)
    if cloud.ssh(f"cat {STAMP} 2>/dev/null || true", capture=True).count(stamp) == tpu.workers:
        return
    steps = [f"rm -rf {STAMP} {FILES}", f"mkdir -p {FILES}"]
    steps += [
        shlex.join(["gcloud", "storage", "cp", "--recursive", source, f"{FILES}/"])
        for source in filter(is_remote, job.copies)
    ]
    if not all(map(is_remote, job.copies)):
        with tempfile.TemporaryDirectory() as folder:
            archive = Path(folder, "files.tar")
            if not cloud.dry_run:
                pack_copies(job, archive)
            cloud.send(archive)
        steps += [f"tar -xf {archive.name} -C {FILES}", f"rm {archive.name}"]
    cloud.ssh(" && ".join([*steps, f"echo {stamp} > {STAMP}"]))


def start(cloud: Cloud, tpu: Tpu) -> None:
    arguments = [*cloud.job.arguments, f"--workdir={cloud.job.workdir}"]
    cloud.ssh(_call("start", "tpu", *arguments, *["--distributed"] * (tpu.workers > 1)))


def stop(cloud: Cloud) -> None:
    cloud.ssh(_call_if_there("stop"))


def states(cloud: Cloud, tpu: Tpu) -> list[str]:
    """In no order, one for each worker: new, running, lost or `exit N`."""
    output = cloud.ssh(_call_if_there("status", otherwise="echo state: new"), capture=True)
    if cloud.dry_run:
        return ["new"] * tpu.workers
    found = re.findall(r"^state: (.+?)\r?$", output, flags=re.MULTILINE)
    if not found or len(found) < tpu.workers:
        raise WorkerError(f"{len(found)} of {tpu.workers} workers answered.")
    return sorted(found)


def show_logs(cloud: Cloud, lines: int = 30, *, worker: str = "all", follow: bool = False) -> None:
    cloud.ssh(_call_if_there("logs", str(lines), *["-F"] * follow), worker=worker)


def _call(*words: str) -> str:
    return shlex.join(["bash", SCRIPT, *words])


def _call_if_there(*words: str, otherwise: str = "true") -> str:
    return f"if test -f {SCRIPT}; then {_call(*words)}; else {otherwise}; fi"
