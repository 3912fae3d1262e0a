PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PYTEST := $(BIN)/pytest
# Without cached bytecode, each process that a test starts compiles the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-e2e test-services kills lint docs train eval bench constraints

install: $(VENV)/.installed

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 15) else "Python 3.11 to 3.14 is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(INSTALL) --editable '.[dev]'
	@touch $@

$(VENV)/.installed-eval: $(VENV)/.installed
	$(INSTALL) --editable '.[eval]'
	$(INSTALL) --no-deps bertopic==0.17.4
	@touch $@

$(VENV)/.installed-train: $(VENV)/.installed
	$(INSTALL) --editable '.[train]'
	@touch $@

demo: install
	$(BIN)/memsync demo

test: $(VENV)/.installed-dev
	$(PYTEST) -n 2 -m 'not e2e and not services and not live_model'

# Real daemons, servers, kills, installs and a browser. Needs Chromium on PATH.
test-e2e: $(VENV)/.installed-dev
	$(PYTEST) -m 'e2e and not services and not live_model'

# Starts a throwaway PostgreSQL, PgBouncer and Redis on loopback, and runs the store's tests against them.
# Needs them installed, and SeaweedFS's `weed` for the hand-off to S3.
test-services: $(VENV)/.installed-dev
	$(BIN)/python -m tests.services $(PYTEST) -n 2 -m 'services or not (e2e or live_model or sqlite_only)'

# Kills the commands that change a home at 1,000 seeded moments, and checks the home after each. Slow, so not part of CI.
kills: $(VENV)/.installed-dev
	POLARS_MAX_THREADS=1 $(BIN)/python -m tests.services $(BIN)/python -m tests.kills $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python -m tools.reference_docs

DATA ?= ../shared/data

# Rebuilds the weights in memsync_pipeline/text/reader/weights. One thread, so that the result does not depend on the cores.
train: $(VENV)/.installed-train
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m training $(DATA) $(ARGS)

eval: $(VENV)/.installed-eval
	$(BIN)/python -m evaluation $(DATA) $(ARGS)

# Without the data folder, the texts are generated.
bench: $(VENV)/.installed-eval
	$(BIN)/python -m benchmarks $(if $(wildcard $(DATA)),--data $(DATA)) $(ARGS)

# Needs uv. Keeps the present pins where it can; add ARGS=--upgrade to move them.
constraints:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-header --no-annotate \
		--quiet --output-file constraints.txt $(ARGS)
