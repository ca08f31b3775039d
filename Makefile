PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo demo-kafka test lint

demo: .venv/installed
	$(BIN)/streamens replay river:ImageSegments
	$(BIN)/streamens replay river:Shuttle --anomaly-truth anomaly

demo-kafka: .venv/installed
	$(BIN)/python -m tests.broker.demo

# The first run fetches Kafka with Maven. -rs says what to install for any test that is skipped.
test: .venv/installed
	$(BIN)/pytest -rs

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
