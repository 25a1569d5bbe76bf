import contextlib
import shutil

import numpy as np

from scfa_jax.run.checkpoints import Saver, restore_best, restore_latest


def weights(value):
    return {"w": np.full(2, value)}


def save(folder, first_epoch, values):
    """A negative value is an epoch that is not the best."""
    with contextlib.closing(Saver(folder, first_epoch - 1)) as saver:
        for epoch, value in enumerate(values, first_epoch):
            saver.save(weights(value), [{}] * epoch, weights(value) if value > 0 else None)


def best(folder):
    return restore_best(folder).weights["w"][0]


def test_a_kill_between_saving_the_model_and_its_state_loses_nothing(tmp_path):
    save(tmp_path, 1, [1, 2, -3, 4])
    assert best(tmp_path) == 4
    for repeated, expected in ((-44, 2), (44, 44)):
        shutil.rmtree(tmp_path / "latest/4")
        state, history = restore_latest(tmp_path, weights(0))
        assert (state["w"][0], len(history), best(tmp_path)) == (-3, 3, 2)
        save(tmp_path, 4, [repeated])
        assert best(tmp_path) == expected
