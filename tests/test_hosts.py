"""Two real processes with two CPU devices each, over loopback."""

import socket

import numpy as np
import pytest

from scfa_jax import Recognizer
from tests import calls, tiny
from tests.command import finish, read_lines, scfa, start

QUIET = [f"--config.{key}={value}" for key, value in tiny.NO_NOISE.items()]


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    return tiny.write_manifest(folder / "calls.csv", tiny.conversations(folder, [5, 3, 4, 1] * 3))


def flags(manifest, run, epochs):
    options = ["--config.train.precision=float32", "--config.train.warmup_steps=0"]
    options += [f"--config.train.epochs={epochs}", f"--config.data.root={manifest}"]
    return ["--config=manifest", *tiny.FLAGS, *QUIET, *options, f"--workdir={run}"]


def two_processes(*commands):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    shared = {"JAX_COORDINATOR_ADDRESS": address, "JAX_COORDINATOR_BIND_ADDRESS": address}
    shared |= {"JAX_NUM_PROCESSES": "2", "JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}
    processes = [
        start(*command, "--distributed", JAX_PROCESS_ID=str(number), **shared)
        for number, command in enumerate(commands)
    ]
    try:
        return list(map(finish, processes))
    finally:
        for process in processes:
            process.kill()


@pytest.fixture(scope="module")
def alone(manifest, tmp_path_factory):
    run = tmp_path_factory.mktemp("alone")
    assert scfa(*flags(manifest, run, 2)).result
    return run


@pytest.mark.parametrize("parallel", ["pmap", "jit"])
def test_two_processes_match_one_and_their_checkpoint_restores_in_one(
    manifest, alone, parallel, tmp_path
):
    run, unused = tmp_path / "run", tmp_path / "another host's disk"
    mode = f"--config.train.parallel={parallel}"
    leader, other = two_processes(*([*flags(manifest, each, 1), mode] for each in (run, unused)))
    assert (leader.status, other.status) == (0, 0), leader.err + other.err
    assert leader.result["test"]
    assert "on 4 cpu" in leader.err
    assert (other.out, unused.exists()) == ("", False)
    assert "Resuming after epoch 1" in scfa(*flags(manifest, run, 2)).err
    tiny.assert_close(*(np.array(calls.losses(each)) for each in (run, alone)), 1e-4)
    ours, theirs = (
        [each.probabilities for each in Recognizer.load(each).predict_file(manifest)]
        for each in (run, alone)
    )
    tiny.assert_close(ours, theirs, 1e-3)
    assert len(read_lines(run / "history.jsonl")) == 2


def test_a_host_with_other_data_or_none_stops_them_all(tmp_path):
    manifest = calls.write_manifest(tmp_path / "calls.csv")
    (edited := tmp_path / "edited.csv").write_text(manifest.read_text().replace("calm", "glad", 9))
    for path, message in ((edited, "other training data"), (tmp_path / "none.csv", "none.csv")):
        outcomes = two_processes(
            *(calls.flags(each, tmp_path / "run") for each in (manifest, path))
        )
        assert [(each.status, message in each.err) for each in outcomes] == [(1, True)] * 2
