#!/usr/bin/env bash
# Installs and runs the trainer on one Linux host. It knows nothing of the cloud that the host is in.
set -euo pipefail

script=$(realpath -- "$0")
home=$(realpath --canonicalize-missing -- "${SCFA_HOME:-$HOME/scfa}")

usage() {
  echo "Usage: $0 install PLATFORM | check PLATFORM | start PLATFORM SCFA_ARGUMENTS..." >&2
  echo "       $0 status | logs [LINES [-F]] | stop      PLATFORM is tpu, cuda or cpu" >&2
  exit 2
}

use_platform() {
  case ${1:-} in
    tpu | cuda) export JAX_PLATFORMS=$1,cpu ;;
    cpu) export JAX_PLATFORMS=cpu ;;
    *) usage ;;
  esac
}

# The trainer holds the lock while it lives. A process number would not do: a reboot reuses it.
is_running() {
  ! flock --shared --nonblock "$home/lock" true
}

do_install() {
  use_platform "$@"
  if is_running; then
    echo "Error: training is running on $HOSTNAME. Stop it first." >&2
    exit 1
  fi
  rm -f "$home/pid" "$home/exit"
  bash "$(dirname "$script")/install.sh" "$1" "$home/venv"
}

do_check() {
  use_platform "$@"
  local found
  if ! found=$(timeout 600 "$home/venv/bin/python" -m scfa_jax.runtime.probe "$1" 2>&1); then
    tail -n 5 <<<"$found" >&2
    echo "Error: JAX finds no $1 device that works on $HOSTNAME, so training was not started." >&2
    exit 1
  fi
  echo "$HOSTNAME: $found"
}

do_start() {
  use_platform "$@"
  exec 9>"$home/lock"
  if ! flock --wait 1 9; then
    echo "Training is already running on $HOSTNAME."
    return
  fi
  case $1 in
    # Or systemd removes the semaphores of the trainer's process pool when ssh logs out.
    tpu) loginctl --no-ask-password enable-linger 2>/dev/null || true ;;
    cuda) do_check cuda 9>&- ;;
  esac
  shift
  rm -f "$home/exit"
  : >"$home/pid"
  cd "$home/files"
  setsid bash "$script" supervise "$@" </dev/null >>"$home/train.log" 2>&1 &
}

do_supervise() {
  local status=0
  echo "Started on $HOSTNAME, $(date)"
  PYTHONUNBUFFERED=1 "$home/venv/bin/scfa" "$@" &
  echo $! >"$home/pid"
  trap 'kill -TERM $! 2>/dev/null || true' TERM
  # A signal ends `wait` early, while the trainer is still saving.
  while kill -0 $! 2>/dev/null; do wait $! || true; done
  wait $! || status=$?
  echo "Ended with status $status, $(date)"
  echo "$status" >"$home/exit"
}

do_status() {
  if is_running; then
    echo "state: running"
  elif [[ -s $home/exit ]]; then
    echo "state: exit $(<"$home/exit")"
  elif [[ -e $home/pid ]]; then
    echo "state: lost"
  else
    echo "state: new"
  fi
}

do_logs() {
  touch "$home/train.log"
  echo "== $HOSTNAME =="
  tail -n "${1:-100}" "${@:2}" "$home/train.log"
}

do_stop() {
  while is_running && [[ ! -s $home/pid ]]; do sleep 0.05; done
  is_running || return 0
  kill -TERM "$(<"$home/pid")" 2>/dev/null || true
  if ! flock --shared --wait 300 "$home/lock" true; then
    echo "The trainer on $HOSTNAME did not stop in 5 minutes: killing it." >&2
    kill -KILL "$(<"$home/pid")"
    flock --shared --wait 30 "$home/lock" true
  fi
}

declare -F "do_${1:-}" >/dev/null || usage
mkdir -p "$home/files"
export SCFA_HOME=$home
"do_$1" "${@:2}"
