PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo test lint fuzz mutate bench

demo: .venv/installed
	$(BIN)/headrace demo

test: .venv/installed-dev
	$(BIN)/python -m pytest -n auto

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports

# `make fuzz OPTIONS="--seed 123 --count 1 --devices cpu"` repeats one program.
fuzz: .venv/installed-dev
	$(BIN)/python -m tests.fuzz $(OPTIONS)

# `make mutate OPTIONS="--reader bitcode --seed 123 --count 1"` repeats one damaged input.
mutate: .venv/installed-dev
	$(BIN)/python -m tests.faults $(OPTIONS)

# `make bench SECTIONS="crates ui"` runs only those.
bench: .venv/installed
	$(INSTALL) -e '.[bench,webgpu]'
	$(BIN)/python -m benchmarks $(SECTIONS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11+ is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e .
	@$(BIN)/python -m compileall -q src
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e '.[dev]'
	@$(BIN)/python -m compileall -q src
	@touch .venv/installed $@
