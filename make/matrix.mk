.PHONY: compat-audit bench-matrix

# Needs the network. AUDIT passes flags on: AUDIT="--only cuda", AUDIT=--all.
compat-audit: $(VENV)/.dev
	$(BIN)/python -m tests.audit $(AUDIT)

bench-matrix: $(VENV)/.dev
	$(BIN)/python -m tests.bench.matrix
