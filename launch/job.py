"""What the user asked for, kept on the laptop so that later commands need only the name."""

import json
import os
import re
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath

from launch.errors import LaunchError

RUNTIMES = {
    "v6e": "v2-alpha-tpuv6e",
    "v5p": "v2-alpha-tpuv5",
    "v5litepod": "v2-alpha-tpuv5-lite",
    **dict.fromkeys(("v4", "v3", "v2"), "tpu-ubuntu2204-base"),
}


@dataclass(frozen=True)
class Machine:
    name: str
    project: str
    zone: str
    type: str
    runtime: str
    spot: bool
    queued: bool
    create_flags: list[str]

    @property
    def has_several_hosts(self) -> bool:
        return not re.search(r"-[1-8]$", self.type)


@dataclass(frozen=True)
class Job:
    machine: Machine
    mark: str  # Random, and a label of the TPU: a name alone does not prove that it is ours.
    started: str
    workdir: str
    copies: list[str]
    arguments: list[str]

    @property
    def folder(self) -> Path:
        return _folder(self.machine.name)

    @property
    def snapshot(self) -> Path:
        """The project as it was at the start, so that a resumed run has the same code."""
        return self.folder / "project.tar.gz"

    @property
    def halt(self) -> Path:
        """Exists after `stop` or `delete`, which a watcher must not take for a preemption."""
        return self.folder / "halt"

    def save(self) -> None:
        draft = self.folder / "job.draft"
        draft.write_text(json.dumps(asdict(self), indent=2))
        draft.replace(self.folder / "job.json")


def find_job(name: str) -> Job | None:
    path = _folder(name) / "job.json"
    if not path.exists():
        return None
    try:
        fields = json.loads(path.read_text())
        return Job(**{**fields, "machine": Machine(**fields["machine"])})
    except (ValueError, TypeError, KeyError) as error:
        raise LaunchError(f"{path} is damaged: {error}") from error


def _folder(name: str) -> Path:
    if not re.fullmatch(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?", name):
        raise LaunchError(f"{name!r} cannot name a TPU: use a-z, then a-z, 0-9 and hyphens.")
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    return Path(state) / "scfa_jax" / name


def default_runtime(accelerator: str) -> str:
    if runtime := RUNTIMES.get(accelerator.partition("-")[0]):
        return runtime
    raise LaunchError(
        f"No runtime is known for {accelerator}. Give --runtime, or a type such as v5litepod-4."
    )


def is_remote(path: str) -> bool:
    return path.startswith("gs://")


def check_job(job: Job) -> None:
    """Finds the mistakes that would otherwise show only on a TPU that is being paid for."""
    if not re.fullmatch(r"gs://[^/]+/.+", job.workdir):
        raise LaunchError(
            "--workdir must be gs://BUCKET/FOLDER: a TPU's disk is lost with the TPU."
        )
    if _value(job.arguments, "--config") is None:
        raise LaunchError("Give scfa's arguments after `--`, as in: -- --config=meld:text_only")
    if _value(job.arguments, "--workdir") is not None or "--distributed" in job.arguments:
        raise LaunchError("The launcher passes --workdir and --distributed: drop them after `--`.")
    if job.arguments[0] == "sweep" and job.machine.has_several_hosts:
        raise LaunchError(
            "A sweep's runs use one host. Take a --type of at most 8, for each --part."
        )
    if _value(job.machine.create_flags, "--labels") is not None:
        raise LaunchError("--labels would replace the label by which the launcher knows its TPU.")
    _check_copies(job)


def _check_copies(job: Job) -> None:
    sources = {PurePosixPath(source).name: source for source in job.copies}
    if len(sources) < len(job.copies):
        raise LaunchError("Two --copy paths end in the same name, so one would replace the other.")
    for source in job.copies:
        if not is_remote(source) and not Path(source).exists():
            raise LaunchError(f"--copy: {source} does not exist.")
    if root := _value(job.arguments, "--config.data.root"):
        first, *rest = PurePosixPath(root).parts or ("",)
        source = sources.get(first, "")
        if not source or not (is_remote(source) or Path(source, *rest).exists()):
            raise LaunchError(
                f"{root} will not be on the TPU. Copy its folder and start the path at that "
                "folder's name: --copy ~/data/calls -- --config.data.root=calls/calls.csv"
            )


def _value(arguments: list[str], flag: str) -> str | None:
    """The last value of a flag, given as FLAG=VALUE or as FLAG VALUE."""
    value = None
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        name, equals, text = argument.partition("=")
        if name == flag:
            value = text if equals else following
    return value
