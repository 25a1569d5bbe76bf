#!/usr/bin/env bash
# Trains on GPUs under Slurm, and goes back in the queue before the time limit until it is done.
#
#   launch/install.sh cuda .venv-cuda
#   sbatch launch/gpu.sbatch --config=meld:text_only --workdir=runs/meld
#
#SBATCH --job-name=scfa
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=8
#SBATCH --mem=64G
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

fail() {
  echo "Error: $*" >&2
  exit 1
}

[[ -n ${SLURM_JOB_ID:-} ]] || fail "submit this script with sbatch."
venv=${SCFA_VENV:-$PWD/.venv-cuda}
[[ -x $venv/bin/scfa ]] || fail "$venv has no scfa. Run launch/install.sh cuda, or set SCFA_VENV."

job=$SLURM_JOB_ID
if [[ -n ${SLURM_ARRAY_TASK_ID:-} ]]; then
  job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID # One task's plain id stands for the whole array.
  if [[ ${1:-} == sweep && " $*" != *" --part"* ]]; then
    [[ ${SLURM_ARRAY_TASK_MIN:-}-${SLURM_ARRAY_TASK_MAX:-} == "1-$SLURM_ARRAY_TASK_COUNT" ]] ||
      fail "a sweep's array must be --array=1-N. To repeat one task, give the sweep --part=I/N."
    set -- "$@" "--part=$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT"
  fi
fi

tasks=${SLURM_NTASKS:-$SLURM_JOB_NUM_NODES}
if ((tasks > 1)); then
  [[ ${1:-} != sweep ]] || fail "a sweep's runs use one task each. Spread them with --array=1-N."
  # Under Slurm, JAX gives each of several processes one GPU. Any others would sit idle.
  gpus=$((${SLURM_GPUS_ON_NODE:-0} * SLURM_JOB_NUM_NODES))
  ((gpus == 0 || gpus == tasks)) ||
    fail "$tasks tasks for $gpus GPUs. Give --ntasks-per-node=N with --gres=gpu:N."
  set -- "$@" --distributed
fi

# Some versions of srun do not inherit --cpus-per-task. And a task that has stopped must not
# take down the one that is still saving.
srun=(srun --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" --kill-on-bad-exit=0)
export JAX_PLATFORMS=cuda,cpu PYTHONUNBUFFERED=1

ending=
# srun would take a SIGTERM as an order to kill its tasks, so Slurm is asked to deliver it.
trap 'ending=${ending:-time}; scancel --signal=TERM "$job" || true' USR1
# From scancel or a preemption. Slurm signals the tasks too, and decides about requeueing.
trap 'ending=cancelled' TERM

# JAX_PLATFORMS alone lets a node without a GPU train on its CPU.
XLA_PYTHON_CLIENT_PREALLOCATE=false "${srun[@]}" "$venv/bin/python" -m scfa_jax.runtime.probe cuda ||
  fail "JAX finds no GPU that works, so training was not started."
[[ -z $ending ]] || fail "the job ended before training began. Is --time over 5 minutes?"

"${srun[@]}" "$venv/bin/scfa" "$@" &
trainer=$! status=0
# A signal ends `wait` early, while the trainer is still saving.
while kill -0 $trainer 2>/dev/null; do wait $trainer || true; done
wait $trainer || status=$?

# --requeue only allows this: Slurm never requeues a job for reaching its time limit.
if [[ $ending == time ]] && ((status != 0)); then
  echo "Near the time limit: requeueing job $job." >&2
  scontrol requeue "$job"
fi
exit $status
