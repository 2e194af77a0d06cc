VENV ?= .venv
BIN := $(VENV)/bin
UV := .uv/bin/uv
# Each worker needs several GB of memory.
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4

# uv installs no bytecode. Without a cache of it, every process would compile torch again.
unexport PYTHONDONTWRITEBYTECODE

# mypy uses one core, so it runs beside the tests.
MAKEFLAGS += --jobs=2

.PHONY: demo install lint test test-quick test-slow
.DELETE_ON_ERROR:

demo: install
	$(BIN)/pseudoformer demo

test: lint test-quick

test-quick: install
	$(PYTEST) -m "not slow"

test-slow: install
	$(PYTEST) -m slow

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

install: $(VENV)/installed

# uv finds or downloads the interpreter that .python-version names.
$(VENV)/installed: pyproject.toml uv.lock .python-version | $(UV)
	UV_PROJECT_ENVIRONMENT=$(VENV) $(UV) sync --locked --all-extras
	touch $@

# Runs outside the checkout, where .python-version cannot redirect pyenv's python3 to a version that is not installed.
$(UV):
	cd / && python3 -m venv "$(CURDIR)/.uv"
	.uv/bin/python -m pip install --quiet 'uv>=0.14.1'
