PYTHON ?= python3
BIN := .venv/bin
ARGS ?=
PROFILE ?= laptop

# PyPI's torch for Linux brings several GB of CUDA. With no NVIDIA card, take PyTorch's CPU build first.
TORCH := torch==2.13.0
CPU_INDEX := https://download.pytorch.org/whl/cpu

.PHONY: install run test test-all lint download lab figures stamp publish bench bench-avx2 llama-server gpu-check

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	@if [ "$$(uname)" = Linux ] && ! command -v nvidia-smi >/dev/null; then \
		$(BIN)/pip install -q --no-deps --retries 0 --timeout 15 --index-url $(CPU_INDEX) '$(TORCH)' \
		|| echo "PyTorch's CPU index did not answer, so torch comes from pip's own."; fi
	$(BIN)/pip install -q '$(TORCH)' -e '.[test]'
	touch $@

run: install
	$(BIN)/mmverify run --profile $(PROFILE) $(ARGS)

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest $(ARGS)

test-all: lint
	$(BIN)/python tests/llama_server.py install
	$(BIN)/pytest -m '' $(ARGS)

download: install
	$(BIN)/mmverify download --profile $(PROFILE)

lab: install
	$(BIN)/jupyter lab --LabApp.default_url=/lab/tree/notebooks/01_source_data.ipynb

figures: install
	$(BIN)/mmverify run --profile $(PROFILE) --no-live --out runs/figures $(ARGS)
	mkdir -p figures
	cp runs/figures/figures/* figures/

# For maintainers: note the package's source as the released one, so that it does not count as a reader's edit.
stamp: install
	$(BIN)/python scripts/publish.py --stamp

# For maintainers: take a run's notebooks, figures and results into the checkout. ARGS=--record makes it the record.
publish: install
	$(BIN)/python scripts/publish.py runs/$(PROFILE) $(ARGS)

bench: install
	$(BIN)/pip install -q -e '.[bench]'
	$(BIN)/python tests/llama_server.py install && $(BIN)/python tests/llama_server.py build \
		|| echo "llama-server could not be set up (see docs/servers.md), so it is left out."
	$(BIN)/python -m tests.benchmarks $(ARGS)

# As on a laptop with no bf16 instructions: float32, with every library on both sides held to AVX2.
bench-avx2: install
	$(BIN)/python tests/llama_server.py build-avx2
	ATEN_CPU_CAPABILITY=avx2 ONEDNN_MAX_CPU_ISA=AVX2 MKL_ENABLE_INSTRUCTIONS=AVX2 NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES= \
		LD_LIBRARY_PATH=$(CURDIR)/.tools/llama-avx2/bin $(MAKE) bench ARGS='--dtype float32 $(ARGS)'

llama-server: install
	$(BIN)/python tests/llama_server.py install
	$(BIN)/python tests/llama_server.py serve

gpu-check: install
	$(BIN)/pip install -q -e '.[bench]'
	$(BIN)/python -m tests.benchmarks.gpu_check $(ARGS)
