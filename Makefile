PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-all test-integration test-slow lint gpu-check

# The planted junk does most of its harm early in a run, so branches would need more seeds.
demo: .venv/installed
	$(BIN)/python -m fineweb_lab experiment=filter_lines_ratio branch=0

test: .venv/installed
	$(PYTEST) --numprocesses 2 -m 'not slow and not integration'

test-all: test test-integration

# Three processes fill two cores, since some of these tests wait on servers.
test-integration: .venv/installed
	$(PYTEST) --numprocesses 3 -m 'integration and not slow'

test-slow: .venv/installed
	$(BIN)/python -m pytest -m slow

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

gpu-check: .venv/installed
	$(BIN)/python -c "import sys, torch; sys.exit(0 if torch.cuda.is_available() else 'No GPU is visible.')"
	$(BIN)/python -m pytest tests/training/test_gpu.py tests/screening/test_reverse.py -k 'gpu or cuda'
	$(BIN)/python -m analysis.gpu_memory
	$(BIN)/python -m analysis.training_speed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c "import sys; sys.exit(0 if sys.version_info >= (3, 11) else 'Python 3.11 or later is needed: make PYTHON=python3.11')"
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --no-compile --constraint constraints.txt --editable '.[dev]'
	@# pip would do this on one core. Some packages ship templates that do not compile.
	$(BIN)/python -W ignore -m compileall -qq -j 0 .venv/lib fineweb_lab || true
	touch $@
