PYTHON ?= python3
# To use an environment of your own, as it is: make test BIN=/its/bin
BIN ?= .venv/bin
PIP := .venv/bin/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
DATA ?= ../shared/data
PORT ?= 9092
PEERS ?= .venv-peers

ifeq ($(BIN),.venv/bin)
SERVING := .venv/.serving
DEVELOPING := .venv/.developing
endif

.PHONY: demo kafka test test-kafka test-wheel lint bench

# ARGS go to the command, as in `make demo ARGS=--once`.
demo: $(SERVING)
	$(BIN)/vitalmend demo $(ARGS)

# This target, test-kafka and bench need Java 17 and Maven, which fetches Apache Kafka.
kafka:
	@$(PYTHON) -m tests.kafka.apache --port $(PORT)

test: $(DEVELOPING)
	$(BIN)/pytest $(ARGS)

test-kafka: $(DEVELOPING)
	$(BIN)/pytest --kafka $(ARGS)

test-wheel: $(DEVELOPING)
	.ci/wheel $(BIN)/python

lint: $(DEVELOPING)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(DEVELOPING) $(PEERS)/.installed
	@$(BIN)/python -m benchmarks.speed --data $(DATA) --peers $(PEERS) $(ARGS)

.venv/bin/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "vitalmend needs Python 3.11 or newer: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.serving: pyproject.toml constraints.txt | .venv/bin/python
	@echo "Installing vitalmend into .venv" >&2
	$(PIP) -e .
	@touch $@

.venv/.developing: pyproject.toml constraints.txt | .venv/bin/python
	@echo "Installing vitalmend, torch and the test tools into .venv" >&2
	$(PIP) -e '.[train,wfdb,msk,dev]'
	@touch $@ .venv/.serving

# Quix Streams pins an older confluent-kafka than ours.
$(PEERS)/.installed: benchmarks/speed/quix-requirements.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@
