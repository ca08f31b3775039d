PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo demo-kafka demo-prometheus test test-quick lint

demo: .venv/installed
	mkdir -p demo
	$(BIN)/streamens replay replay_data/host_metrics.csv --time time --per host --min-duration 10m \
		--anomaly-truth incident --incidents demo/pages.jsonl --report demo/hosts.html
	@echo
	$(BIN)/streamens replay replay_data/shop/orders.csv --labels replay_data/shop/chargebacks.csv --positive fraud \
		--id order_id --time time --review-rate 0.02 --explain --no-anomaly --output demo/queue.csv --report demo/orders.html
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

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
