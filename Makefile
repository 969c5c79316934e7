PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
DEMO_CAPTIONS := "a red circle moves left" "a green square moves up" \
                 "a blue triangle moves right" "a yellow circle moves down" \
                 "a yellow triangle moves up" "a blue square moves down" \
                 "a green circle moves right" "a red square moves left"

.PHONY: demo test pytest install lint options gpu-check

demo: $(INSTALLED)
	$(BIN)/accelerate launch --quiet --config_file accelerate_config.yaml --num_processes 1 launch/train.py
	$(BIN)/tivgan sample runs/demo $(DEMO_CAPTIONS) --out runs/demo/demo.gif

test: $(INSTALLED)
	$(MAKE) --jobs 2 lint pytest

pytest: $(INSTALLED)
	$(BIN)/python -m compileall -q tivgan evaluation models shards trainer  # Or each process may do so again.
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy -p tivgan -p benchmarks
	$(BIN)/lint-imports

install: $(INSTALLED)

options: $(INSTALLED)
	$(BIN)/python -m tests.options_page > docs/options.md

# Installs nothing, so that it runs without a network: it uses .venv if there is one, and otherwise $(PYTHON).
GPU_PYTHON := $(if $(wildcard $(BIN)/python),$(BIN)/python,$(PYTHON))
gpu-check:
	@$(GPU_PYTHON) -c "import sys, torch; sys.exit(0 if torch.cuda.is_available() else 'error: torch sees no GPU.')"
	PYTHONPATH="$(CURDIR):$$PYTHONPATH" HF_HUB_OFFLINE=1 $(GPU_PYTHON) -m pytest tests/cuda --numprocesses 4 --durations 5
	PYTHONPATH="$(CURDIR):$$PYTHONPATH" HF_HUB_OFFLINE=1 $(GPU_PYTHON) -m benchmarks.gpu_check

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
