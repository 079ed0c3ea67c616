PYTHON ?= python3
BIN := .venv/bin
export DAGSTER_DISABLE_TELEMETRY := 1

.PHONY: setup demo ui test lint pins

setup: .venv/.installed

# torch goes through pip, which honours a machine's own source for its CPU build.
.venv/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv torch
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode \
		--constraint constraints.txt --editable '.[dev]'
	touch $@

.demo/dagster/dagster.yaml: dagster.yaml
	mkdir -p $(@D)
	cp $< $@

demo: setup .demo/dagster/dagster.yaml
	DAGSTER_HOME="$(CURDIR)/.demo/dagster" $(BIN)/python -m pipelines.demo

ui: setup .demo/dagster/dagster.yaml
	DAGSTER_HOME="$(CURDIR)/.demo/dagster" PATH="$(CURDIR)/$(BIN):$$PATH" \
		dagster dev --host 127.0.0.1 --module-name pipelines.definitions

test: setup
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Pin what is installed now.
pins:
	$(BIN)/uv pip freeze --python $(BIN)/python --exclude-editable | sed 's/+cpu$$//' \
		| grep -Ev '^(pip|setuptools)==' > constraints.txt
