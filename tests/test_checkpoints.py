import contextlib
import shutil
import threading

import numpy as np
import pytest

from scfa_jax.errors import UserError
from scfa_jax.run.checkpoints import Progress, Saver, restore_best, restore_latest


def weights(value):
    return {"w": value + np.random.default_rng(0).random(5000)}


def save(folder, values):
    """Resumes, then saves an epoch for each value. A negative one is not the best."""
    _, start = restore_latest(folder, weights(0)) or (None, Progress())
    written = threading.Semaphore(0)
    with contextlib.closing(Saver(folder, start, lambda _: written.release(), 0)) as saver:
        for epoch, value in enumerate(values, len(start.history) + 1):
            saver.save(weights(0), Progress([{}] * (epoch - 1), steps=10), None)
            assert written.acquire(timeout=60)
            saver.save(weights(value), Progress([{}] * epoch), dict if value > 0 else None)
            assert written.acquire(timeout=60)


def best(folder):
    return int(restore_best(folder).weights["w"][0])


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.glob("*/*"))


def test_two_states_and_two_models_are_kept(tmp_path):
    save(tmp_path, [1, 2, -3, 4, -5])
    assert names(tmp_path) == ["best/2", "best/4", "latest/4_10", "latest/5"]


def test_a_kill_between_saving_the_model_and_its_state_loses_nothing(tmp_path):
    save(tmp_path, [1, 2, -3, 4])
    assert best(tmp_path) == 4
    for repeated, expected in ((-44, 2), (44, 44)):
        shutil.rmtree(tmp_path / "latest/4")
        assert (restore_latest(tmp_path, weights(0))[1].name, best(tmp_path)) == ("3_10", 2)
        save(tmp_path, [repeated])
        assert best(tmp_path) == expected


def save_in_a_hurry(folder, values):
    """All but the first come while the writer is busy."""
    _, start = restore_latest(folder, weights(0)) or (None, Progress())
    busy, done = threading.Event(), threading.Event()
    saver = Saver(folder, start, lambda _: (busy.set(), done.wait(60)), 3600)
    with contextlib.closing(saver):
        for epoch, value in enumerate(values, len(start.history) + 1):
            saver.save(weights(value), Progress([{}] * epoch), dict if value > 0 else None)
            assert busy.wait(60)
        done.set()


def test_a_waiting_state_gives_way_to_a_newer_one_and_the_best_model_is_still_written(tmp_path):
    save_in_a_hurry(tmp_path, [1, 2, 3, -4, -5])
    assert names(tmp_path) == ["best/1", "best/3", "latest/1", "latest/5"]
    assert (best(tmp_path), restore_best(tmp_path).epoch) == (3, 3)


def test_a_lost_attempts_model_goes_even_if_its_epoch_is_not_written_again(tmp_path):
    save_in_a_hurry(tmp_path, [1, -2, 3, -4])
    shutil.rmtree(tmp_path / "latest/4")
    save_in_a_hurry(tmp_path, [-2, -3, -4])
    assert best(tmp_path) == 1


def flip_a_value(checkpoint):
    for path in checkpoint.glob("arrays/**/d/*"):
        data = bytearray(path.read_bytes())
        data[len(data) // 2] ^= 1
        path.write_bytes(data)


def edit_the_notes(checkpoint):
    path = checkpoint / "notes/metadata"
    path.write_text(path.read_text().replace('"loss": 0.0', '"loss": 1.0'))


def lose_the_arrays(checkpoint):
    shutil.rmtree(checkpoint / "arrays")


@pytest.mark.parametrize("damage", [flip_a_value, edit_the_notes, lose_the_arrays])
def test_a_damaged_checkpoint_gives_way_to_the_one_before_and_is_named(tmp_path, damage, caplog):
    save(tmp_path, [1, 2])
    for name in ("latest/2", "best/2"):
        damage(tmp_path / name)
    assert (restore_latest(tmp_path, weights(0))[1].name, best(tmp_path)) == ("1_10", 1)
    assert "latest/2 cannot be read" in caplog.text
    assert "best/2 cannot be read" in caplog.text
    save(tmp_path, [22])
    assert best(tmp_path) == 22
    for path in tmp_path.glob("latest/*"):
        damage(path)
    with pytest.raises(UserError, match="no earlier one is whole"):
        restore_latest(tmp_path, weights(0))
