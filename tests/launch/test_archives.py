import configparser
import tarfile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from launch import archives
from launch.archives import PROJECT, copies_stamp, pack_copies, pack_project
from launch.errors import LaunchError
from launch.job import Job


def names(archive):
    with tarfile.open(archive) as tar:
        assert all(member.isfile() for member in tar)
        return set(tar.getnames())


def copying(folder):
    return Job(machine=None, mark="", started="", workdir="", copies=[str(folder)], arguments=[])


def test_the_whole_package_is_sent(tmp_path):
    pack_project(tmp_path / "archive")
    files = {
        str(path.relative_to(PROJECT))
        for path in PROJECT.glob("scfa_jax/**/*")
        if path.is_file() and path.suffix != ".pyc" and not path.name.startswith(".")
    }
    assert files <= names(tmp_path / "archive")


def test_data_runs_and_secrets_in_the_clone_stay(world, monkeypatch):
    source = {"setup.cfg", "configs/mine.py", "scfa_jax/data/store.py"}
    private = {".env", "key.json", "calls.csv", "data/a.py", "runs/a/config.json", ".venv/a.py"}
    private |= {".git/config", "configs/key.json", "scfa_jax/.old/a.py", "launch/token"}
    for name in source | private:
        world.write(f"clone/{name}")
    monkeypatch.setattr(archives, "PROJECT", world.folder / "clone")
    pack_project(world.folder / "archive")
    assert names(world.folder / "archive") == source


def test_a_corpus_goes_with_its_links_followed_and_without_hidden_files(world):
    for name in ("calls/a.csv", "calls/.env", "calls/.git/config", "disk/1.wav"):
        world.write(name)
    (world.folder / "calls/sound").symlink_to(world.folder / "disk")
    job = copying(world.folder / "calls")
    pack_copies(job, world.folder / "archive")
    assert names(world.folder / "archive") == {"calls/a.csv", "calls/sound/1.wav"}

    stamp = copies_stamp(job)
    world.write("disk/1.wav", "changed")
    assert copies_stamp(job) != stamp
    (world.folder / "disk/loop").symlink_to(world.folder / "calls")
    with pytest.raises(LaunchError, match="links to a folder that holds it"):
        copies_stamp(job)


def test_every_dependency_is_pinned_within_its_range():
    setup = configparser.ConfigParser()
    setup.read(PROJECT / "setup.cfg")
    lines = (PROJECT / "launch/constraints.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    wanted = f"{setup['options']['install_requires']}\n{setup['options.extras_require']['gcs']}"
    for requirement in map(Requirement, filter(None, wanted.splitlines())):
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier, requirement
