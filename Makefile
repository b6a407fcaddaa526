# Each target first makes .venv, from the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test test-system lint install

demo: $(INSTALLED)
	$(BIN)/hpo demo

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

# Needs root, Chromium, Slurm, munge and iproute2. `.ci/run` installs them.
# It adds TensorFlow to .venv.
test-system: $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[all]"
	$(BIN)/pytest -m system

# mypy and import-linter need the five folders assembled under one name, as in the wheel.
lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf .check build
	$(BIN)/pip install --quiet --no-deps --target .check .
	rm -rf build
	cd .check && ../$(BIN)/mypy --config-file ../pyproject.toml --cache-dir ../.mypy_cache hpo
	cd .check && ../$(BIN)/lint-imports --no-cache ../pyproject.toml

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
