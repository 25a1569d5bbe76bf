import os
import shutil
import sys

import pytest

from tests.launch.world import STAND_INS, World


@pytest.fixture
def world(tmp_path, monkeypatch):
    if sys.platform != "linux":
        pytest.skip("the scripts for workers need Linux")
    world = World(tmp_path)
    (tmp_path / "trainers").mkdir()
    world.write("queue", "WAITING_FOR_RESOURCES\nPROVISIONING\nACTIVE\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{STAND_INS}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("CLOUD", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("WORKERS", "1")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "laptop"))
    monkeypatch.delenv("SCFA_HOME", raising=False)
    monkeypatch.delenv("SCFA_VENV", raising=False)
    # A stand-in that lost its executable bit would let a real cloud or cluster be reached.
    assert all(shutil.which(path.name) == str(path) for path in STAND_INS.iterdir())
    yield world
    world.cut_power()
    world.write("exit", "0")
