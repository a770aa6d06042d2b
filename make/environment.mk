.PHONY: bench-environment against-import

# Both read real environments: INSPECT="/path/to/venv/bin/python".
INSPECT ?= $(BIN)/python

bench-environment: $(VENV)/.dev
	$(BIN)/python -m tests.bench.environment $(INSPECT)

against-import: $(VENV)/.dev
	$(BIN)/python -m tests.environment.against_import $(INSPECT)
