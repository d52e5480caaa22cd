PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo run test lint bench pins

setup: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	test -x $(BIN)/uv || $(BIN)/pip install --quiet --constraint requirements.txt uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv \
		--requirement requirements.txt --editable .
	$(BIN)/python -m compileall -q app
	touch $@

demo: setup
	@exec $(BIN)/pmcal demo $(ARGS)

run: setup
	@exec $(BIN)/pmcal serve $(ARGS)

test: setup
	$(BIN)/pytest --numprocesses=2 --dist=loadfile $(ARGS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	$(BIN)/python -W ignore -m benchmarks.speed $(ARGS)

# Rewrites requirements.txt from pyproject.toml. ARGS=--upgrade moves the versions on.
pins:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header \
		--no-annotate --output-file requirements.txt pyproject.toml $(ARGS)
