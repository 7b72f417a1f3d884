# Each target builds the virtual environment that it needs. DATA is a folder of evaluation data.
PYTHON ?= python3
BIN := .venv/bin
RUNTIME := .venv/.runtime
DEVELOPMENT := .venv/.development
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: run test check format smoke experiment

$(RUNTIME): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "HeyAira needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	@touch $@

$(DEVELOPMENT): $(RUNTIME)
	$(INSTALL) '.[dev]'
	@touch $@

run: $(RUNTIME)
	@exec $(BIN)/heyaira serve $(ARGS)

test: $(DEVELOPMENT)
	$(BIN)/pytest -n 2 $(ARGS)

check: $(DEVELOPMENT)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(DEVELOPMENT)
	$(BIN)/ruff check --fix --quiet
	$(BIN)/ruff format

smoke: $(RUNTIME)
	$(BIN)/python -m smoke.multi_client_smoke

experiment: $(RUNTIME)
	$(BIN)/python -m smoke.experiment $(ARGS)
