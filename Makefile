PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: run test lint lock

# Checks this machine. It succeeds whatever it finds, so that it works with no GPU.
run: $(VENV)/.run
	$(BIN)/gpudoctor check --fail-on never

test: $(VENV)/.dev
	$(BIN)/pytest -n auto

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs uv.
lock:
	uv pip compile --quiet --universal --no-header --no-annotate --python-version 3.10 \
		pyproject.toml --group dev -o requirements-dev.lock

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml requirements-dev.lock | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint requirements-dev.lock --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.run
	$(BIN)/python -m pip install --quiet --requirement requirements-dev.lock
	touch $@

include $(wildcard make/*.mk)
