PYTHON ?= python3
BIN := .venv/bin
export DAGSTER_DISABLE_TELEMETRY := 1

.PHONY: setup demo ui programs test test-quick lint pins peers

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

# The tests' Azure Blob server. Later releases need Node 22, which Debian does not have.
AZURITE_VERSION := 3.35.0
.venv/azurite/$(AZURITE_VERSION): | setup
	npm install --silent --prefix $(@D) --ignore-scripts --no-audit --no-fund \
		--no-update-notifier azurite@$(AZURITE_VERSION)
	touch $@

# Only root can install these, so say how before anything slow has begun.
programs:
	@missing="$$(.ci/missing-packages)"; test -z "$$missing" || { \
		echo "The tests need programs that are missing. On Debian, run:"; \
		echo "    sudo apt-get update && sudo apt-get install $$missing"; \
		echo "Or run the tests that need none of them: make test-quick"; exit 1; } >&2

test: programs setup .venv/azurite/$(AZURITE_VERSION)
	$(BIN)/pytest

test-quick: setup
	GROUNDLENS_TEST_CACHE="$(CURDIR)/.venv/test-cache" $(BIN)/pytest -m "not slow"

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# For benchmarks/speed.py. The peers cap transformers, so they get an environment of their own.
peers: setup
	$(PYTHON) -m venv .venv/peers
	.venv/peers/bin/pip install --quiet --constraint constraints.txt torch
	$(BIN)/uv pip install --quiet --python .venv/peers/bin/python --compile-bytecode \
		'sentence-transformers[openvino]==6.3.0' fastembed==0.10.1 model2vec==0.13.0 pandas pyarrow
	$(BIN)/uv pip uninstall --quiet --python .venv/peers/bin/python torchvision

# Pins that still fit are kept. To move one on, delete its line first.
pins:
	$(BIN)/uv pip compile --quiet --extra dev --no-header --no-annotate \
		--output-file constraints.txt pyproject.toml
