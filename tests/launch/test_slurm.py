import os
import signal
import subprocess

import pytest

from launch.archives import PROJECT
from tests.launch.world import AWKWARD


@pytest.fixture
def submit(world):
    subprocess.run([PROJECT / "launch/install.sh", "cuda", ".venv-cuda"], check=True)
    assert world.lines("installs")[0].endswith(".[cuda,gcs]")

    def submit(*arguments, nodes=1, tasks=1, gpus=1, **array):
        job = {"JOB_ID": 7, "JOB_NUM_NODES": nodes, "NTASKS": nodes * tasks, "GPUS_ON_NODE": gpus}
        job |= {f"ARRAY_{key.upper()}": value for key, value in array.items()}
        environment = os.environ | {f"SLURM_{key}": str(value) for key, value in job.items()}
        command = [PROJECT / "launch/gpu.sbatch", *arguments]
        return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)

    return submit


def end(job):
    message = job.communicate(timeout=30)[1]
    return job.returncode, message


@pytest.mark.parametrize("status", [0, 1])
def test_one_task_gets_its_arguments_as_text_and_its_end_is_final(world, submit, status):
    world.write("exit", str(status))
    assert end(submit(*AWKWARD, gpus=4))[0] == status
    assert world.trainers(1) == [["cuda,cpu", *AWKWARD]]
    assert world.lines("saves") == []


def test_near_the_time_limit_every_task_saves_and_then_the_job_is_requeued(world, submit):
    job = submit("--config=demo", nodes=2, tasks=2, gpus=2)
    assert world.trainers(4) == [["cuda,cpu", "--config=demo", "--distributed"]] * 4
    job.send_signal(signal.SIGUSR1)
    assert end(job)[0] == 143
    assert world.lines("saves") == ["saved"] * 4 + ["requeue 7"]


def test_an_arrays_task_takes_its_part_of_a_sweep_and_requeues_only_itself(world, submit):
    array = {"job_id": 7, "task_id": 3, "task_max": 4, "task_count": 4}
    assert "--array=1-N" in end(submit("sweep", task_min=0, **array))[1]
    assert "one task each" in end(submit("sweep", nodes=2))[1]
    job = submit("sweep", task_min=1, **array)
    assert world.trainers(1) == [["cuda,cpu", "sweep", "--part=3/4"]]
    job.send_signal(signal.SIGUSR1)
    assert end(job)[0] == 143
    assert world.lines("saves") == ["saved", "requeue 7_3"]


def test_a_cancelled_job_saves_and_is_not_requeued(world, submit):
    job = submit()
    world.trainers(1)
    job.terminate()
    for trainer in world.folder.glob("trainers/[0-9]*"):
        os.kill(int(trainer.name), signal.SIGTERM)
    assert end(job)[0] == 143
    assert world.lines("saves") == ["saved"]


def test_a_job_that_would_leave_gpus_idle_or_has_none_fails(world, submit):
    status, message = end(submit(nodes=2, gpus=4))
    assert (status, "2 tasks for 8 GPUs" in message) == (1, True)
    world.write("no-accelerator")
    status, message = end(submit())
    assert (status, "JAX finds no GPU" in message) == (1, True)
    assert world.trainers(0) == []
