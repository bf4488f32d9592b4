PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
FLOORS ?= .venv-floors
PYTEST_OPTIONS := -q -n auto --maxprocesses 8 --dist worksteal

.PHONY: demo install test test-floors lint soak soak-kraken soak-withdrawals sanitize test-container test-systemd mutants

demo: install
	$(BIN)/pyca demo

install: $(VENV)/installed

test: lint
	$(BIN)/pytest $(PYTEST_OPTIONS)

test-floors: $(FLOORS)/installed
	$(FLOORS)/bin/pytest $(PYTEST_OPTIONS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: $(VENV)/installed-dev
	$(BIN)/python -m tests.simulation.soak
	PYCA_KILLS=200 $(BIN)/pytest -q -s tests/processes/test_kills.py

soak-kraken: $(VENV)/installed-dev
	PYCA_EXCHANGE=kraken $(BIN)/pytest -q -k planted tests/simulation tests/withdrawals/test_simulator.py
	$(BIN)/python -m tests.simulation.soak --exchange kraken --seeds 2000 --days 10
	$(BIN)/python -m tests.withdrawals.simulation --exchange kraken --seeds 300
	PYCA_FULL_SIZE=1 $(BIN)/pytest -q tests/engine/test_on_kraken.py
	PYCA_KILLS=200 $(BIN)/pytest -q -rP -n 10 tests/processes/test_kills_on_kraken.py

soak-withdrawals: $(VENV)/installed-dev
	$(BIN)/pytest -q tests/withdrawals/test_simulator.py
	$(BIN)/python -m tests.withdrawals.simulation
	PYCA_FULL_SIZE=1 $(BIN)/pytest -q -s tests/withdrawals/test_reports.py
	PYCA_KILLS=100 $(BIN)/pytest -q -s tests/withdrawals/test_kills.py

sanitize: $(VENV)/installed-dev
	for tool in memcheck racecheck synccheck; do \
		compute-sanitizer --tool $$tool --error-exitcode 1 $(BIN)/python -m tests.every_cuda_kernel || exit; \
	done

mutants: $(VENV)/installed-mutants
	$(BIN)/python -m tests.mutation

test-container: $(VENV)/installed-dev
	$(BIN)/pytest -xvs --durations 0 tests/deployment/in_a_container.py

test-systemd: $(VENV)/installed-dev
	$(BIN)/pytest -xvs --durations 0 tests/deployment/under_systemd.py

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q uv

$(VENV)/installed: pyproject.toml | $(BIN)/uv
	@echo "Installing pyca into $(VENV); the first time takes about a minute."
	$(BIN)/uv pip install -q --python $(BIN)/python --compile-bytecode -e .
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install -q --python $(BIN)/python -e '.[dev]'
	touch $@ $(VENV)/installed

$(VENV)/installed-mutants: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install -q --python $(BIN)/python --compile-bytecode -e '.[mutants]'
	touch $@ $(VENV)/installed

# The bounds are pinned first, each by itself, so one that another package rules out fails the install
# and is not raised in silence. The test tools have no bounds, and take the newest version that fits.
$(FLOORS)/installed: pyproject.toml | $(BIN)/uv
	$(BIN)/uv venv -q --clear --python $(BIN)/python $(FLOORS)
	$(BIN)/uv pip compile -q --python $(FLOORS)/bin/python --resolution lowest-direct --no-deps \
		--extra cluster pyproject.toml -o $(FLOORS)/floors.txt
	$(BIN)/uv pip install -q --python $(FLOORS)/bin/python -c $(FLOORS)/floors.txt -e '.[test]'
	touch $@
