PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto --maxprocesses 8 --dist worksteal

.PHONY: demo test test-thorough test-integration test-bounds test-oldest lint docs record hooks \
	check-install benchmark clean

demo: $(VENV)/demo.stamp
	$(BIN)/similearn compare digits
	$(BIN)/similearn report digits --time-budget 20 -o report.html

test: $(VENV)/dev.stamp
	$(PYTEST) -m "not thorough"

test-thorough: $(VENV)/dev.stamp
	$(PYTEST) -m thorough

# Numba's cache does not tell checked kernels from others, so these have their own.
test-bounds: $(VENV)/dev.stamp
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(VENV)/checked-kernels N_EXAMPLES=60 \
		$(PYTEST) tests/stress/test_properties.py tests/stress/test_readers.py

test-oldest:
	PYTHON=$(PYTHON) .ci/check-oldest

test-integration: $(VENV)/integration.stamp
	$(BIN)/python -m pytest -q -rs tests/integration

lint: $(VENV)/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/dev.stamp
	$(BIN)/mkdocs build --strict

record: $(VENV)/dev.stamp
	$(BIN)/python docs/method_table.py
	PYTHONPATH=tests $(BIN)/python -m promises.record

hooks: $(VENV)/dev.stamp
	$(BIN)/pre-commit install

check-install:
	PYTHON=$(PYTHON) .ci/check-install

benchmark: $(VENV)/text.stamp
	$(if $(DATA),,$(error Name the data folder: make benchmark DATA=path/to/data))
	$(BIN)/python -m benchmarks "$(DATA)" $(ARGS)

clean:
	rm -rf $(VENV) .peers site

$(VENV)/package.stamp: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "similearn needs Python 3.11 or later: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) -e .
	@touch $@

$(VENV)/demo.stamp: $(VENV)/package.stamp
	$(INSTALL) -e '.[plot]'
	@touch $@

$(VENV)/text.stamp: $(VENV)/dev.stamp
	$(INSTALL) -e '.[text]'
	@touch $@

$(VENV)/integration.stamp: $(VENV)/text.stamp
	$(INSTALL) 'psycopg[binary]'
	@touch $@

$(VENV)/dev.stamp: $(VENV)/package.stamp
	$(INSTALL) -e '.[dev]'
	@touch $@
