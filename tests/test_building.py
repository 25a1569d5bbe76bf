import errno
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from scfa_jax.errors import UserError
from scfa_jax.storage.building import build_once


def test_two_builders_fill_once_and_both_see_it_whole(tmp_path):
    fills = []

    def fill(folder):
        fills.append(folder)
        time.sleep(0.05)
        (folder / "done").touch()

    def build(_):
        return (build_once(tmp_path / "made", fill) / "done").exists()

    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(build, range(2)))
    assert len(fills) == 1


def test_what_a_killed_builder_left_is_discarded(tmp_path):
    (tmp_path / "made.partial").mkdir()
    (tmp_path / "made.partial" / "half").touch()
    folder = build_once(tmp_path / "made", lambda folder: (folder / "whole").touch())
    assert [path.name for path in folder.iterdir()] == ["whole"]


def test_a_full_disk_leaves_no_folder(tmp_path):
    def fill(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(UserError, match=r"No space left.*SCFA_CACHE"):
        build_once(tmp_path / "made", fill)
    assert not any(path.is_dir() for path in tmp_path.iterdir())
