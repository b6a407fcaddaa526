# docs/development.md describes the targets.
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
PARALLEL := --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: demo test test-system test-oldest test-newest lint install

demo: $(INSTALLED)
	$(BIN)/hpo demo

test: $(INSTALLED)
	$(BIN)/pytest $(PARALLEL)

# Needs root, Chromium, Slurm, munge and iproute2. `.ci/run` installs them.
# It adds TensorFlow to .venv.
test-system: $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[all]"
	$(BIN)/pytest -m system

# A clean install, with each `name>=version` of pyproject.toml taken as `==`, or with no pins at all.
test-oldest: PINS = grep -oE '[[:alnum:]_-]+>=[0-9.]+' pyproject.toml | sed 's/>=/==/'
test-newest: PINS = true
test-oldest test-newest: test-%:
	rm -rf build
	$(PYTHON) -m venv --clear .venv-$*
	$(PINS) > .venv-$*/pins.txt
	.venv-$*/bin/pip install --quiet uv
	.venv-$*/bin/uv pip install --quiet --python .venv-$* --constraint .venv-$*/pins.txt ".[all,dev]"
	rm -rf build
	.venv-$*/bin/pytest $(PARALLEL)
	.venv-$*/bin/pytest $(PARALLEL) -m system tests/docs tests/converting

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
