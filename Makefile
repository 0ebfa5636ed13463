PYTHON ?= python3
NEWEST_PYTHON ?= python3.13
FIGURES ?= figures
FUZZ_SECONDS ?= 120
BIN := .venv/bin
READY := .venv/.installed

.PHONY: install test test-optimised test-torch test-oldest test-newest lint docs paper experiments bench fuzz wheel from-git

install: $(READY)

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "calibjax needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(READY)
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs --doctree-dir build/doctrees . build/docs

# The tests and checks spend most of their time compiling, which these flags halve. Plain pytest compiles as users do.
QUICK_COMPILE := --xla_backend_optimization_level=0 --xla_cpu_parallel_codegen_split_count=1
# The newest XLA aborts on this flag, so only the pinned versions get it.
QUICKER_COMPILE := $(QUICK_COMPILE) --xla_cpu_use_fusion_emitters=false
# The workers already fill the cores. PJRT_NPROC sizes XLA's pools of threads.
ONE_THREAD := OPENBLAS_NUM_THREADS=1 PJRT_NPROC=1
PYTEST := pytest --quiet --numprocesses auto --maxprocesses 4

test: $(READY)
	$(MAKE) --jobs=2 test-optimised lint wheel docs
	$(MAKE) paper FIGURES=build/figures
	XLA_FLAGS="$(QUICKER_COMPILE)" $(ONE_THREAD) $(BIN)/$(PYTEST) -m "not optimised"

test-optimised: $(READY)
	$(ONE_THREAD) $(BIN)/pytest --quiet -m optimised $$(grep -rl --include='*.py' mark.optimised tests)

# PyTorch is large, so it has an environment of its own.
.venv-torch/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-torch
	.venv-torch/bin/python -m pip install --quiet --constraint constraints.txt --editable '.[test,torch]'
	touch $@

test-torch: .venv-torch/.installed
	XLA_FLAGS="$(QUICKER_COMPILE)" $(ONE_THREAD) .venv-torch/bin/$(PYTEST) --torch

test-oldest:
	$(PYTHON) -m venv .venv-oldest
	.venv-oldest/bin/python -m pip install --quiet --constraint constraints-oldest.txt --editable '.[test]'
	XLA_FLAGS="$(QUICKER_COMPILE)" $(ONE_THREAD) .venv-oldest/bin/$(PYTEST)

test-newest:
	$(NEWEST_PYTHON) -m venv .venv-newest
	.venv-newest/bin/python -m pip install --quiet --upgrade --upgrade-strategy eager --editable '.[test]'
	XLA_FLAGS="$(QUICK_COMPILE)" $(ONE_THREAD) .venv-newest/bin/$(PYTEST)

paper: $(READY)
	XLA_FLAGS="$(QUICKER_COMPILE)" $(BIN)/python -m paper_checks --figures $(FIGURES)

# The other files there are modules that these import.
EXPERIMENTS = $(basename $(notdir $(shell grep -l '^if __name__ == "__main__"' experiments/*.py)))

experiments: $(READY)
	for name in $(EXPERIMENTS); do CALIBJAX_RESULTS=.results $(BIN)/python -m experiments.$$name || exit 1; done

bench: $(READY)
	$(BIN)/python -m benchmarks

fuzz: $(READY)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt atheris
	for target in matrix workbook matlab name parameter certificate curves raw_json; do \
		$(BIN)/python -m tests.fuzz.run $$target -max_total_time=$(FUZZ_SECONDS) || exit 1; done

# These install into a new environment outside the checkout, and ask it a question.
wheel: $(READY)
	$(BIN)/python tests/try_install.py wheel

from-git: $(READY)
	$(BIN)/python tests/try_install.py git
