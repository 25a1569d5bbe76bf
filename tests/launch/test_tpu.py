import shlex
import time

import pytest

from launch import training
from launch.training import ATTEMPTS
from tests.launch.world import AWKWARD, NAP, RUN, wait_for

KINDS = pytest.mark.parametrize("kind", ["tpu-vm", "queued-resources"])
KEY = "home/.ssh/google_compute_engine"
STOCK_OUT = "There is no more capacity in the zone z"
QUOTA = "Quota 'TPUV5sPreemptibleLitepodServingPerProjectPerZoneForTPUAPI' exhausted. Limit 4"


def flags_for(kind):
    return ["--spot", *["--queued"] * (kind == "queued-resources")]


def between_looks(monkeypatch, *events):
    """Each event is a condition and an action, which is taken at a pause once it holds."""
    waiting, deadline = list(events), time.monotonic() + 60

    def pause(seconds):
        assert time.monotonic() < deadline, "the watcher does not end"
        if seconds == 0.01 and waiting and waiting[0][0]():
            waiting.pop(0)[1]()
        NAP(seconds)

    monkeypatch.setattr("launch.training.time", FakeTime(pause))


class FakeTime:
    def __init__(self, sleep):
        self.sleep, self.strftime = sleep, time.strftime


def has_started(world, count):
    return lambda: len(world.trainers(0)) == count


def test_a_slice_trains_on_every_worker_until_stopped_and_deleted(world, monkeypatch, capfd):
    monkeypatch.setenv("WORKERS", "2")
    arguments = ["--config=demo", *AWKWARD]
    world.write(KEY, "ours passphrase\n")
    world.write("agent", "other\nours\n")
    assert world.start("--type=v5litepod-16", scfa=arguments) == 0
    assert world.trainers(2) == [["tpu,cpu", *arguments, f"--workdir={RUN}", "--distributed"]] * 2
    assert not list(world.folder.rglob("hit"))
    assert world.lines("installs")[0].endswith(".[tpu,gcs]")

    assert world.start("--type=v5litepod-16") == 1
    assert world.run("resume") == world.run("status") == world.run("logs") == 0
    out, err = capfd.readouterr()
    assert "box is training" in err
    assert "Workers: running (2)" in out
    assert out.count("Epoch 1") == len(world.trainers(2)) == 2

    assert world.run("stop") == world.run("status") == 0
    assert world.lines("saves") == ["saved"] * 2
    assert "Workers: exit 143 (2)" in capfd.readouterr().out
    assert world.run("delete") == world.run("delete") == 0
    assert world.changes() == ["tpu-vm create", "tpu-vm delete"]


def test_delete_lets_the_trainer_save_and_resume_brings_the_job_back(world):
    assert world.start() == 0
    world.trainers(1)
    assert world.run("delete") == 0
    assert (world.lines("saves"), world.resources()) == (["saved"], [])
    assert world.run("resume") == 0
    assert world.trainers(2) == [["tpu,cpu", "--config=demo", f"--workdir={RUN}"]] * 2


@KINDS
def test_a_watcher_outlasts_a_preemption_and_brings_the_corpus_again(world, monkeypatch, kind):
    world.write("my calls/calls.csv", "local")
    world.write("buckets/b/it's $(sound)/1.wav", "remote")
    found = {}

    def preempt():
        world.preempt()
        world.write("fail-list")
        world.write("fail-create")

    def finish():
        files = world.homes()[0] / "scfa/files"
        found.update({str(p.relative_to(files)): p.read_text() for p in files.glob("*/*")})
        world.write("exit", "0")

    between_looks(monkeypatch, (has_started(world, 1), preempt), (has_started(world, 2), finish))
    copies = ["--copy=my calls", "--copy=gs://b/it's $(sound)/"]
    scfa = ["--config=manifest", "--config.data.root=my calls/calls.csv"]
    assert world.start(*flags_for(kind), *copies, "--watch", "--delete", scfa=scfa) == 0
    assert found == {"my calls/calls.csv": "local", "it's $(sound)/1.wav": "remote"}
    verbs = ["create", "delete", "create", "create", "delete"]
    assert world.changes() == [f"{kind} {verb}" for verb in verbs]
    assert world.resources() == []


def test_a_watcher_restarts_after_a_reboot_but_not_after_stop(world, monkeypatch, capfd):
    world.write("calls.csv")
    between_looks(
        monkeypatch,
        (has_started(world, 1), world.cut_power),
        (has_started(world, 2), lambda: world.run("stop")),
    )
    assert world.start("--watch", "--delete", "--copy=calls.csv") == 1
    assert "Another command stopped" in capfd.readouterr().err
    assert len(world.trainers(2)) == 2
    assert world.changes() == ["tpu-vm create"]
    assert world.lines("calls").count("tpu-vm scp") == 3  # The project twice, the corpus once.


def test_a_watcher_that_is_stopped_while_it_deletes_a_lost_tpu_makes_no_new_one(world, monkeypatch):
    remove = training.remove

    def remove_slowly(cloud, poll):
        remove(cloud, poll)
        cloud.job.halt.touch()  # As `delete` does, in another terminal.

    monkeypatch.setattr(training, "remove", remove_slowly)
    between_looks(monkeypatch, (has_started(world, 1), world.preempt))
    assert world.start("--spot", "--watch", "--delete") == 1
    assert world.resources() == []


def test_a_failure_just_before_a_preemption_shows_is_taken_for_the_preemption(world, monkeypatch):
    def fail():
        world.write("exit", "1")
        wait_for((world.homes()[0] / "scfa/exit").exists)
        world.write("exit", "0")

    between_looks(monkeypatch, (has_started(world, 1), fail), (lambda: True, world.preempt))
    assert world.start("--spot", "--watch") == 0
    assert len(world.trainers(2)) == 2


def test_a_mistake_is_shown_and_not_retried_and_can_be_mended_on_the_same_tpu(world, capfd):
    world.write("exit", "2")
    assert world.start("--watch") == 1
    out, err = capfd.readouterr()
    assert "Last words" in out
    assert "Training failed (exit 2)" in err
    assert "billed until" in err
    assert world.start("--zone=elsewhere") == 1
    assert "other TPU settings" in capfd.readouterr().err
    world.write("exit", "0")
    assert world.start(scfa=["--config=meld"]) == 0
    assert sorted(trainer[1] for trainer in world.trainers(2)) == ["--config=demo", "--config=meld"]
    assert world.changes() == ["tpu-vm create"]


def test_an_early_failure_is_shown_without_watching(world, monkeypatch, capfd):
    world.write("exit", "1")
    ended = lambda: wait_for((world.homes()[0] / "scfa/exit").exists)  # noqa: E731
    between_looks(monkeypatch, (lambda: True, ended))
    assert world.start() == 1
    assert "Last words" in capfd.readouterr().out


def test_without_a_tpu_chip_the_launch_fails_and_nothing_trains(world, capfd):
    world.write("no-accelerator")
    assert world.start() == 1
    assert "JAX finds no tpu device" in capfd.readouterr().err
    assert world.trainers(0) == []


def test_a_watcher_gives_up_on_workers_that_never_answer_and_can_still_delete(world, monkeypatch):
    def cut_off():
        world.cut_power()
        world.write("fail-ssh", "always")

    between_looks(monkeypatch, (has_started(world, 1), cut_off))
    assert world.start("--watch", "--delete") == 1
    assert world.resources() == []


def test_a_request_that_fails_in_the_queue_is_reported(world, capfd):
    world.write("queue", "WAITING_FOR_RESOURCES\nFAILED\n")
    world.write("cause", STOCK_OUT)
    assert world.start("--queued") == 1
    assert f"box is FAILED and was never ready.\n{STOCK_OUT}" in capfd.readouterr().err
    assert world.run("status") == world.run("delete") == 0
    assert STOCK_OUT in capfd.readouterr().out
    assert world.resources() == []


@pytest.mark.parametrize("seen", ["PROVISIONING", "WAITING_FOR_RESOURCES"])
def test_delete_outlasts_provisioning_even_if_that_begins_after_its_look(world, seen):
    world.write("queue", "FAILED\n")
    assert world.start("--queued") == 1
    states = [seen] * 2 + ["PROVISIONING"] * (ATTEMPTS + 1) + ["ACTIVE"]
    world.write("queued-resources/box/states", "\n".join(states) + "\n")
    assert world.run("delete") == 0
    assert world.resources() == []
    assert world.changes().count("queued-resources delete") == 1 + (seen != "PROVISIONING")


def test_a_delete_that_keeps_failing_says_that_the_tpu_is_still_billed(world, capfd):
    world.write("queue", "FAILED\n")
    world.write("fail-delete", "always")
    world.write("cause", QUOTA)
    assert world.start("--queued", "--watch", "--delete") == 1
    err = capfd.readouterr().err
    assert "billed until" in err
    assert err.endswith(f"Error: box is FAILED and was never ready.\n{QUOTA}\n")


@pytest.mark.parametrize("cause", [STOCK_OUT, "Quota exceeded for CreateNode requests per minute"])
def test_a_watcher_outlasts_a_first_refusal_that_may_pass(world, cause):
    world.write("fail-create")
    world.write("cause", cause)
    world.write("exit", "0")
    assert world.start("--watch", "--delete") == 0
    assert world.changes() == ["tpu-vm create", "tpu-vm create", "tpu-vm delete"]


def test_a_watcher_queues_again_after_a_stock_out(world, monkeypatch):
    world.write("queue", "FAILED\n")
    world.write("cause", STOCK_OUT)
    world.write("exit", "0")
    between_looks(monkeypatch, (lambda: True, lambda: world.write("queue", "ACTIVE\n")))
    assert world.start("--queued", "--watch", "--delete") == 0
    assert [change.split()[1] for change in world.changes()] == ["create", "delete"] * 2


@pytest.mark.parametrize("cause", [QUOTA, "PERMISSION_DENIED: Permission denied on resource"])
def test_a_watcher_ends_at_a_refusal_that_would_come_again(world, capfd, cause):
    world.write("fail-create")
    world.write("cause", cause)
    world.write("exit", "0")
    assert world.start("--watch") == 1
    err = capfd.readouterr().err
    assert (cause in err, "billed" in err) == (True, False)
    world.write("queue", "FAILED\n")
    assert world.start("--queued", "--watch", "--delete") == 1
    assert [change.split()[1] for change in world.changes()] == ["create", "create", "delete"]
    assert world.resources() == []


def test_a_fault_on_the_laptop_still_deletes_the_tpu(world, monkeypatch, capfd):
    between_looks(monkeypatch, (lambda: True, world.write("calls.csv").unlink))
    assert world.start("--queued", "--watch", "--delete", "--copy=calls.csv") == 1
    assert "calls.csv does not exist" in capfd.readouterr().err
    assert world.resources() == []


@pytest.mark.parametrize(
    ("key", "agent", "advice"),
    [
        (None, "other", "ssh-keygen -t rsa"),
        ("ours", "other", "ssh-agent: ssh-add"),
        ("ours passphrase", None, "ssh-agent: ssh-add"),
        ("ours", None, None),
        (None, None, None),
    ],
)
def test_a_slice_is_created_only_if_gcloud_can_use_its_key(world, capfd, key, agent, advice):
    for name, text in ((KEY, key), ("agent", agent)):
        if text:
            world.write(name, f"{text}\n")
    world.write("fail-create")
    assert world.start("--type=v5litepod-16") == 1
    assert (advice or "cannot create now") in capfd.readouterr().err
    assert world.changes() == ["tpu-vm create"] * (not advice)


@KINDS
@pytest.mark.parametrize("labels", ["", "scfa-launch=another"])
def test_a_tpu_that_someone_else_created_is_never_touched(world, capfd, kind, labels):
    world.write("fail-create")
    assert world.start(*flags_for(kind)) == 1  # Leaves a record under the name.
    world.write(f"{kind}/box/labels", labels)
    world.write(f"{kind}/box/states", "FAILED\n")
    world.write("calls")
    assert world.start(*flags_for(kind)) == 1
    assert [world.run(command) for command in ("resume", "stop", "delete")] == [1] * 3
    assert capfd.readouterr().err.count("left alone") == 4
    assert all(call.endswith("list") for call in world.lines("calls"))


@KINDS
def test_a_dry_run_prints_commands_that_a_shell_reads_back(world, capfd, kind):
    flags = [*flags_for(kind), "--create-flag=--reserved", "--copy=queue", "--dry-run", "--watch"]
    assert world.start(*flags, scfa=["--config=demo", *AWKWARD]) == 0
    words = shlex.split(capfd.readouterr().out)
    assert words[:6] == ["gcloud", "compute", "tpus", kind, "create", "box"]
    assert {"--spot", "--reserved", "--accelerator-type=v5litepod-4"} <= set(words)
    assert any(word.endswith("version=v2-alpha-tpuv5-lite") for word in words)
    last = [word for word in words if word.startswith("--command=")][-1]
    assert shlex.split(last)[4:] == ["--config=demo", *AWKWARD, f"--workdir={RUN}"]
    assert all(call.endswith("list") for call in world.lines("calls"))
    assert not (world.folder / "laptop").exists()


def test_a_dry_run_leaves_a_running_job_alone(world, capfd):
    assert world.start() == 0
    world.write("calls")
    before = sorted(world.folder.glob("laptop/**/*"))
    for command in ("resume", "status", "logs", "stop", "delete"):
        assert world.run(command, "--dry-run") == 0
    assert "tpu-vm delete box" in capfd.readouterr().out
    assert set(world.lines("calls")) == {"tpu-vm list"}
    assert sorted(world.folder.glob("laptop/**/*")) == before


@pytest.mark.parametrize(
    ("flags", "scfa", "message"),
    [
        (["--workdir=runs/here"], ["--config=demo"], "lost with the TPU"),
        ([], ["--config=demo", "--workdir", "runs/here"], "drop them"),
        ([], [], "scfa's arguments"),
        (["--type=v6e-16"], ["sweep", "--config=demo"], "one host"),
        (["--type=tpu7x-8"], ["--config=demo"], "--runtime"),
        (["--create-flag=--labels=a=b"], ["--config=demo"], "would replace the label"),
        (["--copy=missing"], ["--config=demo"], "does not exist"),
        (["--copy=queue", "--copy=gs://b/queue"], ["--config=demo"], "same name"),
        ([], ["--config=manifest", "--config.data.root=/data/calls.csv"], "will not be on"),
        (["--copy=trainers"], ["--config=meld", "--config.data.root=trainers/x"], "will not be on"),
    ],
)
def test_mistakes_are_refused_before_the_cloud_is_asked(world, capfd, flags, scfa, message):
    assert world.start(*flags, scfa=scfa) == 1
    assert message in capfd.readouterr().err
    assert world.lines("calls") == []


def test_an_unknown_or_damaged_job_is_named(world, capfd):
    assert world.run("delete") == 1
    assert "No job named box" in capfd.readouterr().err
    world.write("laptop/scfa_jax/box/job.json", "{")
    assert world.run("delete") == 1
    assert "job.json is damaged" in capfd.readouterr().err
