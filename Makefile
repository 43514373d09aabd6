PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo quick test lint

demo: .venv/installed
	$(BIN)/subsched demo $(ARGS)

quick: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 -m quick $(ARGS)

# Three workers keep two cores busy, because many tests wait for a process or a timeout.
test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 3 --dist loadgroup $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/installed
