# Each target builds the virtual environment that it needs. docs/development.md describes them.
PYTHON ?= python3
BIN := .venv/bin
RUNTIME := .venv/.runtime
DEVELOPMENT := .venv/.development
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: run dev test test-slow check format docs smoke experiment browser logins conformance tls clients \
	installs journal-kills chaos input-limits load postgres-setups wheels evaluate bench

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

.env:
	@umask 077 && $(PYTHON) -c 'import secrets; open("$@", "x").writelines(f"{name}={secrets.token_hex(32)}\n" for name in ("POSTGRES_PASSWORD", "HEYAIRA_SECRET"))'

dev: .env
	docker compose up --build --detach --wait

# These start and kill whole servers and databases.
SLOW_TESTS := tests/admin tests/faults tests/remote

test: $(DEVELOPMENT)
	$(BIN)/pytest -n 2 $(SLOW_TESTS:%=--ignore=%) $(ARGS)

test-slow: $(DEVELOPMENT)
	$(BIN)/pytest -n 2 $(SLOW_TESTS) $(ARGS)

check: $(DEVELOPMENT)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(DEVELOPMENT)
	$(BIN)/ruff check --fix-only --quiet
	$(BIN)/ruff format

docs: $(RUNTIME)
	$(BIN)/python -m smoke.reference_pages

smoke: $(RUNTIME)
	$(BIN)/python -m smoke.multi_client_smoke

experiment: $(RUNTIME)
	$(BIN)/python -m smoke.experiment $(ARGS)

browser: $(DEVELOPMENT)
	$(BIN)/python -m smoke.deploy.browser_login

logins: $(RUNTIME)
	$(BIN)/python -m smoke.clients.logins

conformance: $(RUNTIME)
	$(BIN)/python -m smoke.deploy.conformance

tls: $(RUNTIME)
	$(BIN)/python -m smoke.deploy.compose
	$(BIN)/python -m smoke.deploy.tls

clients: $(DEVELOPMENT)
	$(BIN)/python -m smoke.clients $(DATA) $(ARGS)
	$(BIN)/python -m smoke.clients.connecting

installs: $(RUNTIME)
	$(BIN)/python -m smoke.installs $(ARGS)

journal-kills: $(RUNTIME)
	$(BIN)/python -m smoke.faults.journal_kills

chaos: $(RUNTIME)
	$(BIN)/python -m smoke.faults.chaos $(ARGS)

input-limits: $(RUNTIME)
	$(BIN)/python -m smoke.faults.input_limits

load: $(RUNTIME)
	$(BIN)/python -m smoke.faults.load $(ARGS)

postgres-setups: $(DEVELOPMENT)
	$(BIN)/python -m smoke.faults.postgres_setups $(ARGS)

wheels: $(DEVELOPMENT)
	$(BIN)/python -m smoke.deploy.wheels

NEEDED_DATA = "$(or $(DATA),$(error Name the evaluation data: make $@ DATA=folder))"

evaluate: $(RUNTIME)
	$(BIN)/python -m smoke.quality.trackers $(NEEDED_DATA)
	$(BIN)/python -m smoke.quality.search $(NEEDED_DATA)
	$(BIN)/python -m smoke.quality.token_counts $(NEEDED_DATA)
	$(BIN)/python -m smoke.quality.takeover $(NEEDED_DATA) --held-out

bench: $(RUNTIME)
	$(BIN)/python -m smoke.bench.waits $(NEEDED_DATA)
	$(BIN)/python -m smoke.bench.probe $(NEEDED_DATA)
	$(BIN)/python -m smoke.bench $(NEEDED_DATA) $(ARGS)
