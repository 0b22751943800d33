PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo test test-integration lint check-install benchmark clean

demo: $(VENV)/demo.stamp
	$(BIN)/similearn compare digits
	$(BIN)/similearn report digits --time-budget 20 -o report.html

test: $(VENV)/dev.stamp
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto --maxprocesses 8

test-integration: $(VENV)/integration.stamp
	$(BIN)/python -m pytest -q -rs tests/integration

lint: $(VENV)/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-install:
	PYTHON=$(PYTHON) .ci/check-install

benchmark: $(VENV)/dev.stamp
	$(if $(DATA),,$(error Name the data folder: make benchmark DATA=path/to/data))
	$(BIN)/python -m benchmarks "$(DATA)" $(ARGS)

clean:
	rm -rf $(VENV) .peers

$(VENV)/package.stamp: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "similearn needs Python 3.11 or later: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) -e .
	@touch $@

$(VENV)/demo.stamp: $(VENV)/package.stamp
	$(INSTALL) -e '.[plot]'
	@touch $@

$(VENV)/integration.stamp: $(VENV)/dev.stamp
	$(INSTALL) -e '.[text]' 'psycopg[binary]'
	@touch $@

$(VENV)/dev.stamp: $(VENV)/package.stamp
	$(INSTALL) -e '.[dev]'
	@touch $@
