.PHONY: score record bench-scaling score-peers

# These need root and gcc: see docs/testing.md. CASES narrows the first two to names or folders.
score: $(VENV)/.dev
	$(BIN)/python -m tests.rig score $(CASES)

record: $(VENV)/.dev
	$(BIN)/python -m tests.rig record $(CASES)

bench-scaling: $(VENV)/.dev
	$(BIN)/python -m tests.bench.scaling

score-peers: $(VENV)/.dev build/peers/.installed
	$(BIN)/python -m tests.bench.peer_scores build/peers

build/peers/.installed:
	$(BIN)/python -m venv build/peers
	build/peers/bin/python -m pip install --quiet env-doctor==0.3.5 cuda-doctor==0.2.0
	touch $@
