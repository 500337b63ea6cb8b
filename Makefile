PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs wheel benchmarks

demo: .venv/.base
	$(BIN)/kernspace demo

test: .venv/.dev
	$(BIN)/python -m pytest

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

docs: .venv/.dev
	$(BIN)/mkdocs build --strict

wheel:
	PYTHON=$(PYTHON) bash .ci/check-wheel

benchmarks: .venv/.benchmarks
	$(if $(DATA),,$(error Name the folder of data sets: make benchmarks DATA=folder))
	$(BIN)/python -m benchmarks --data "$(DATA)" --write

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
