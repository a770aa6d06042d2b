.PHONY: bench-logs
bench-logs: $(VENV)/.dev
	$(BIN)/python -m tests.bench.long_log
