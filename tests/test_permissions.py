import os
import stat
from pathlib import Path
from types import SimpleNamespace

import pytest

from scfa_jax import Turn
from scfa_jax.audio.decoding import UnreadableAudio, decode
from scfa_jax.audio.faults import fault_line, missing_files
from scfa_jax.storage.permissions import as_private_as, closed_bits


@pytest.mark.parametrize(
    ("folder", "file", "own_group", "closed"),
    [
        (0o755, 0o644, True, 0),
        (0o755, 0o600, True, 0o077),
        (0o755, 0o640, True, 0o007),
        (0o755, 0o640, False, 0o077),
        (0o700, 0o644, True, 0o077),
    ],
)
def test_a_file_is_closed_by_its_own_mode_or_its_folders(
    monkeypatch, folder, file, own_group, closed
):
    """The modes are invented, since pytest's own folders are private."""

    def status(path, **_):
        mode = stat.S_IFREG | file if path.suffix else stat.S_IFDIR | folder
        return SimpleNamespace(st_mode=mode, st_gid=os.getegid() + (not own_group))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "stat", status)
        found = closed_bits([Path("/calls/a.csv")])
    assert found == closed


def test_files_made_from_a_private_one_are_private_and_later_ones_are_as_usual(tmp_path):
    (tmp_path / "calls.csv").touch(0o600)
    (usual := tmp_path / "usual").touch()
    with as_private_as([tmp_path / "calls.csv"]):
        (made := tmp_path / "made").touch()
    (later := tmp_path / "later").touch()
    assert stat.S_IMODE(made.stat().st_mode) == 0o600
    assert later.stat().st_mode == usual.stat().st_mode


def test_a_file_in_a_folder_that_may_not_be_entered_is_not_called_missing(tmp_path, monkeypatch):
    stat = os.stat

    def guarded(path, **options):  # Modes alone would not keep root out.
        if str(path).startswith(f"{tmp_path}/closed/"):
            raise PermissionError(13, "Permission denied", str(path))
        return stat(path, **options)

    monkeypatch.setattr(os, "stat", guarded)
    closed, gone = (Turn(audio=tmp_path / folder / "a.wav") for folder in ("closed", "gone"))
    assert missing_files([closed, gone]) == [fault_line(gone, "missing")]
    with pytest.raises(UnreadableAudio, match="permission denied"):
        decode(closed.audio)
