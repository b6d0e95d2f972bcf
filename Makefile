PYTHON ?= python3
BIN := .venv/bin
VIDEO ?=

.PHONY: demo test bench gpu-check

# The PyTorch that the tests run on goes in first. Any other that setup.py allows works too.
.venv/.made:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.14.1 torchvision==0.29.1
	touch $@

.venv/.extra-%: setup.py .venv/.made
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

demo: .venv/.extra-demo
	$(BIN)/python examples/quickstart.py $(if $(VIDEO),"$$VIDEO")

test: .venv/.extra-all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

bench: .venv/.extra-demo
	$(BIN)/python -m benchmarks.speed

gpu-check: .venv/.extra-train .venv/.extra-quantization
	$(BIN)/python -m benchmarks.gpu_check
