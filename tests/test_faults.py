"""Real processes that are killed, signalled or short of disk end as an undisturbed one does."""

import random
import resource
import signal
import time

import pytest

from tests import calls
from tests.command import finish, scfa_process, start

OPTIONS = "--config.train.epochs=3", "--config.train.save_minutes=0"


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    return calls.write_manifest(tmp_path_factory.mktemp("data") / "calls.csv")


@pytest.fixture(scope="module")
def undisturbed(manifest, tmp_path_factory):
    run = tmp_path_factory.mktemp("undisturbed")
    assert scfa_process(*calls.flags(manifest, run), OPTIONS[0]).result
    return run


def states(run):
    return {path.name for path in run.glob("checkpoints/latest/[0-9]*") if "." not in path.name}


def start_and_await_a_save(manifest, run, *more):
    before = states(run)
    process = start(*calls.flags(manifest, run), *OPTIONS, *more)
    while states(run) <= before and process.poll() is None:
        time.sleep(0.002)
    return process


def test_kills_at_random_moments_change_nothing(manifest, undisturbed, tmp_path):
    rng, resumed = random.Random(0), []
    for _ in range(3):
        process = start_and_await_a_save(manifest, tmp_path)
        time.sleep(rng.uniform(0, 0.05))
        process.kill()
        resumed.append(finish(process).err)
    assert scfa_process(*calls.flags(manifest, tmp_path), *OPTIONS).result
    assert "after step" in resumed[1]
    calls.assert_same_run(tmp_path, undisturbed)


def test_sigterm_and_ctrl_c_save_and_stop(manifest, undisturbed, tmp_path):
    for number in (signal.SIGTERM, signal.SIGINT):
        process = start_and_await_a_save(manifest, tmp_path, "--config.train.epochs=100")
        process.send_signal(number)
        outcome = finish(process)
        assert (outcome.status, outcome.out) == (128 + number, "")
        assert "Saved and stopped" in outcome.err
    reached = len(calls.losses(tmp_path))
    common = min(reached + 1, 3)
    flags = [*calls.flags(manifest, tmp_path), f"--config.train.epochs={reached + 1}"]
    assert "Resuming" in scfa_process(*flags).err
    assert calls.losses(tmp_path)[:common] == calls.losses(undisturbed)[:common]


def test_a_full_disk_stops_the_run_and_loses_nothing(manifest, undisturbed, tmp_path):
    flags = calls.flags(manifest, tmp_path)
    assert scfa_process(*flags, "--config.train.epochs=1").result
    process = start(*flags, *OPTIONS)
    # The small files still fit, and a checkpoint does not.
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (4096, 4096))
    outcome = finish(process)
    assert outcome.status == 1
    assert "Is the disk full?" in outcome.err
    assert scfa_process("eval", "--workdir", tmp_path, "--split=test").result
    assert scfa_process(*flags, *OPTIONS).result
    calls.assert_same_run(tmp_path, undisturbed)


def test_a_disk_too_full_for_tensorboard_prints_no_traceback(manifest, tmp_path):
    process = start_and_await_a_save(manifest, tmp_path, "--config.train.epochs=100")
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1, 1))
    outcome = finish(process)
    assert outcome.status == 1
    assert "Traceback" not in outcome.err


def test_a_run_resumes_on_another_number_of_devices(manifest, undisturbed, tmp_path):
    process = start_and_await_a_save(manifest, tmp_path)
    process.kill()
    finish(process)
    outcome = calls.train(manifest, tmp_path, *OPTIONS[:1])
    assert "on 4 cpu\nResuming" in outcome.err
    # Dropout's masks differ, so the run is alike and not equal.
    assert calls.losses(tmp_path)[-1] == pytest.approx(calls.losses(undisturbed)[-1], abs=0.15)
