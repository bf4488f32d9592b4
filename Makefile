PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo install test lint soak

demo: install
	$(BIN)/pyca demo

install: $(VENV)/installed

test: lint
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist worksteal

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: $(VENV)/installed-dev
	$(BIN)/python -m tests.simulation.soak
	PYCA_KILLS=200 $(BIN)/pytest -q -s tests/processes/test_kills.py

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q uv

$(VENV)/installed: pyproject.toml | $(BIN)/uv
	@echo "Installing pyca into $(VENV); the first time takes about a minute."
	$(BIN)/uv pip install -q --python $(BIN)/python --compile-bytecode -e .
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install -q --python $(BIN)/python --compile-bytecode -e '.[dev]'
	touch $@ $(VENV)/installed
