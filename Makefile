PYTHON ?= python3
BIN := .venv/bin
# The newest that numba supports.
NEWEST_PYTHON := 3.15

.PHONY: demo demo-kafka demo-prometheus test test-quick test-floors test-newest lint

demo: .venv/report
	mkdir -p demo
	$(BIN)/streamens replay replay_data/host_metrics.csv --time time --per host --min-duration 10m \
		--anomaly-truth incident --incidents demo/pages.jsonl --report demo/hosts.html
	@echo
	$(BIN)/streamens replay replay_data/shop/orders.csv --labels replay_data/shop/chargebacks.csv --positive fraud \
		--id order_id --time time --amount amount --review-rate 0.02 --explain --no-anomaly --output demo/queue.csv --report demo/orders.html
	@printf '\nThe pages, the review queue and the two reports are in demo/.\n'

demo-kafka: .venv/installed
	$(BIN)/python -m tests.broker.demo

demo-prometheus: .venv/installed
	$(BIN)/python -m tests.run.watch.demo

# The first run fetches Kafka with Maven. -rs says what to install for any test that is skipped.
test: .venv/installed
	$(BIN)/streamens compile
	$(BIN)/pytest -rs -n auto --maxprocesses 4 --dist worksteal

test-quick: .venv/installed
	$(BIN)/pytest -m quick -n auto --maxprocesses 4

# Each >= in pyproject.toml is read as ==.
test-floors:
	$(PYTHON) -m venv .venv/floors
	sed -nE 's/\[[a-z0-9,]+\]//g; /^requires-python/!p' pyproject.toml | grep -oE '[a-z-]+>=[0-9.]+' | sed 's/>=/==/' > .venv/floors.txt
	.venv/floors/bin/pip install --quiet --no-compile --constraint .venv/floors.txt --editable ".[dev]"
	.venv/floors/bin/pytest -m quick -n auto --maxprocesses 4

# Needs micromamba, and a C compiler for any package that has no wheel yet.
test-newest:
	micromamba create --quiet --yes --prefix $(CURDIR)/.venv/newest --channel conda-forge python=$(NEWEST_PYTHON) pip
	.venv/newest/bin/python -m pip install --quiet --no-compile --editable ".[dev]"
	.venv/newest/bin/pytest -m quick -n auto --maxprocesses 4

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Only what the demo needs. Python compiles the few modules that it imports faster than pip would all.
.venv/report: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --editable ".[report]"
	touch $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
