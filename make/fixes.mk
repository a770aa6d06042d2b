.PHONY: fixes-live bench-solver

# Needs root: carries out each case's plan in its simulated machine.
fixes-live: $(VENV)/.dev
	FIXES_LIVE=1 $(BIN)/pytest tests/fixes/test_live.py

bench-solver: $(VENV)/.dev
	$(BIN)/python -m tests.bench.solver
