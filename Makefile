PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
VIDEO ?=
LOCK := requirements-lock.txt

.PHONY: demo test test-latest lock bench gpu-check

# The lock also holds the tools that build a package. uv is minutes quicker, but only pip knows of
# a mirror in pip's own settings.
.venv/.extra-%: setup.py $(LOCK) .venv/.made-uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode \
		--constraints $(LOCK) --build-constraints $(LOCK) --editable '.[$*]' || \
	PIP_CONSTRAINT=$(LOCK) PIP_BUILD_CONSTRAINT=$(LOCK) $(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

define check
	$(1)/ruff check .
	$(1)/ruff format --check .
	$(1)/mypy
	PYTHONDONTWRITEBYTECODE= $(1)/pytest -q --numprocesses 2 --dist loadfile
endef

demo: .venv/.extra-demo
	$(BIN)/python examples/quickstart.py $(if $(VIDEO),"$$VIDEO")

test: .venv/.extra-all
	$(call check,$(BIN))

# The same on the newest versions that setup.py allows, in an environment of its own.
test-latest:
	$(PYTHON) -m venv .venv-latest
	.venv-latest/bin/pip install --quiet --upgrade --upgrade-strategy eager --editable '.[all]'
	$(call check,.venv-latest/bin)

# It keeps the versions that still fit setup.py. UPGRADE=--upgrade takes the newest.
lock: .venv/.made-uv
	$(BIN)/uv pip compile --quiet setup.py --extra all --universal --python-version 3.14 \
		--no-annotate --custom-compile-command "make lock" --output-file $(LOCK) $(UPGRADE)

.venv/.made-uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'uv>=0.14,<1'
	touch $@

bench: .venv/.extra-demo
	$(BIN)/python -m benchmarks.speed.table

gpu-check: .venv/.extra-quantization
	$(BIN)/python -m benchmarks.gpu_check
