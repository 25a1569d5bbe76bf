import shutil

import pytest

from tests.trees import write_meld


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SCFA_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def pristine_meld(tmp_path_factory):
    return write_meld(tmp_path_factory.mktemp("meld") / "MELD.Raw")


@pytest.fixture
def meld(pristine_meld, tmp_path):
    return shutil.copytree(pristine_meld, tmp_path / "unpacked" / "MELD.Raw")


@pytest.fixture
def save(tmp_path):
    def write(content, name="turns.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write
