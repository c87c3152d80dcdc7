PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
DATA ?= ../shared/data

.PHONY: demo test lint bench

# ARGS go to the command, as in `make demo ARGS=--once`.
demo: .venv/.serving
	$(BIN)/vitalmend demo $(ARGS)

test: .venv/.developing
	$(BIN)/pytest $(ARGS)

lint: .venv/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/.developing .venv-peers/.installed
	@$(BIN)/python -m benchmarks.speed --data $(DATA) --peers .venv-peers $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "vitalmend needs Python 3.11 or newer: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.serving: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing vitalmend into .venv" >&2
	$(PIP) -e .
	@touch $@

.venv/.developing: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing vitalmend, torch and the test tools into .venv" >&2
	$(PIP) -e '.[train,wfdb,dev]'
	@touch $@ .venv/.serving

# Quix Streams pins an older confluent-kafka than ours, and Faust's own driver an older aiokafka.
.venv-peers/.installed: benchmarks/speed/quix-requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --disable-pip-version-check -r $<
	.venv-peers/bin/pip install --quiet --disable-pip-version-check --upgrade \
		--target .venv-peers/faust aiokafka==0.14.0
	@touch $@
