PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
RSCRIPT ?= .venv-r/bin/Rscript
MINIO ?= .venv-minio/bin/minio

.PHONY: run test lint docs bench

run: $(VENV)/installed
	$(BIN)/sweep run optimal-lambda -o cube.zarr

test: $(VENV)/installed-dev
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/installed-dev
	$(BIN)/mkdocs build --quiet

bench: $(VENV)/installed-dev .venv-peers/installed $(filter .venv-%,$(RSCRIPT) $(MINIO))
	$(BIN)/pip install --quiet skglm
	RSCRIPT=$(RSCRIPT) MINIO=$(MINIO) $(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --prefer-binary --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --prefer-binary --editable '.[dev]'
	touch $@ $(VENV)/installed

.venv-peers/installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement $<
	touch $@

.venv-r/bin/Rscript:
	micromamba create --yes --quiet --prefix $(CURDIR)/.venv-r --channel conda-forge r-base r-glmnet r-grpreg

.venv-minio/bin/minio:
	micromamba create --yes --quiet --prefix $(CURDIR)/.venv-minio --channel conda-forge minio-server
