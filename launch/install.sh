#!/usr/bin/env bash
# Installs this project in a Python 3.14 environment, at the versions in constraints.txt.
set -euo pipefail

case "$#:${1:-}" in
  2:tpu | 2:cuda) extras=$1,gcs ;;
  2:cpu) extras=gcs ;;
  *) echo "Usage: $0 tpu|cuda|cpu FOLDER" >&2; exit 2 ;;
esac
venv=$(realpath --canonicalize-missing -- "$2")
cd "$(dirname "$0")/.."

if ! command -v uv >/dev/null; then
  # With --target, pip needs neither root nor the venv module, which Ubuntu ships apart.
  [[ -x $venv/uv/bin/uv ]] || python3 -m pip install --quiet --target "$venv/uv" uv==0.14.0
  PATH=$venv/uv/bin:$PATH
fi
uv venv --quiet --allow-existing --python 3.14 "$venv"
# A copy and not a link to the source: a job that is requeued must find the code that it left.
uv pip install --quiet --python "$venv/bin/python" --constraints launch/constraints.txt \
  --reinstall-package scfa_jax ".[$extras]"
