PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint install reference

demo: install
	$(BIN)/scfa --config=configs/demo.py

test: $(VENV)/.dev
	$(BIN)/pytest --numprocesses=2 --dist=loadfile --no-loadscope-reorder

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/shellcheck launch/*.sh launch/*.sbatch .ci/run

install: $(VENV)/.installed

# PyTorch and transformers, so that `make test` also compares the ported encoders with them.
reference: $(VENV)/.dev
	$(BIN)/pip install --quiet --no-compile --editable '.[reference]'

$(VENV)/.installed: setup.cfg .python-version
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.installed
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	touch $@
