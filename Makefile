PYTHON ?= python3
FIGURES ?= figures
BIN := .venv/bin
READY := .venv/.installed

.PHONY: install test lint paper experiments bench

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

# The tests and checks spend most of their time compiling, which these flags halve. Plain pytest compiles as users do.
QUICK_COMPILE := --xla_backend_optimization_level=0 --xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1

test: lint
	$(MAKE) paper FIGURES=build/figures
	XLA_FLAGS="$(QUICK_COMPILE)" OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4

paper: $(READY)
	XLA_FLAGS="$(QUICK_COMPILE)" $(BIN)/python -m paper_checks --figures $(FIGURES)

experiments: $(READY)
	$(BIN)/python -m experiments.atlas
	$(BIN)/python -m experiments.choosing_a_code
	$(BIN)/python -m experiments.real_data
	for name in hinge_plateau misspecification theorem_8_scalings code_lengths scikit_learn_decoder; do \
		$(BIN)/python -m experiments.$$name --results .results || exit 1; done

bench: $(READY)
	$(BIN)/python benchmarks/gap_speed.py
	$(BIN)/python benchmarks/function_speed.py
	$(BIN)/python benchmarks/sweep_memory.py
	$(BIN)/python benchmarks/proofs.py
	$(BIN)/python benchmarks/training_speed.py
	$(BIN)/python benchmarks/structured_memory.py
