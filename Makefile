PYTHON ?= python3
BIN := .venv/bin

PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --dist worksteal

.PHONY: install demo test test-long lint bench

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	$(BIN)/python -m compileall -q lender_ops
	touch $@

demo: install
	$(BIN)/lender-ops demo

test: install
	$(PYTEST) -m "not long"

test-long: install
	$(PYTEST) -m long

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: test-long
	$(PYTEST) benchmarks
	$(BIN)/python -m benchmarks.drift_speed
	$(BIN)/python -m benchmarks.import_and_night
	$(BIN)/python -m benchmarks.false_alarms
	$(BIN)/python -m benchmarks.outcome_checks
	$(BIN)/python -m benchmarks.http_speed
	$(BIN)/python -m benchmarks.deciding
	$(BIN)/python -m benchmarks.crashes
	$(BIN)/python -m benchmarks.pacing
	$(BIN)/python -m benchmarks.expansion
	$(BIN)/python -m benchmarks.replay
	$(BIN)/python -m benchmarks.declined_pds
	$(BIN)/python -m benchmarks.design
	$(BIN)/python -m benchmarks.evidence_speed
	$(BIN)/python -m benchmarks.frontier
	$(BIN)/python -m benchmarks.what_if
	$(BIN)/python -m benchmarks.fidelity
	$(BIN)/python -m benchmarks.placement
	$(BIN)/python -m benchmarks.shadow_speed
	$(BIN)/python -m benchmarks.dry_runs
	$(BIN)/python -m benchmarks.shadow_commands
	$(BIN)/python -m benchmarks.disparity
	$(BIN)/python -m benchmarks.fairness
	$(BIN)/python -m benchmarks.challenger
	$(BIN)/python -m benchmarks.scoring_speed
	$(BIN)/python -m benchmarks.servicing
	$(BIN)/python -m benchmarks.governance
	$(BIN)/python -m benchmarks.replicas
	$(BIN)/python -m benchmarks.service_load
	$(BIN)/python -m benchmarks.everything
