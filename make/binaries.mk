.PHONY: bench-inspect fuzz-files

# Needs cuobjdump. LIBRARY is a large CUDA library, such as torch/lib/libtorch_cuda.so.
bench-inspect: $(VENV)/.dev
	$(BIN)/python -m tests.bench.inspect_against_cuobjdump $(LIBRARY)

# Two minutes for each reader. Needs atheris in the virtual environment.
fuzz-files: $(VENV)/.dev
	for name in binaries Dockerfile requirements.txt compose.yaml environment.yml pyproject.toml uv.lock; do \
		$(BIN)/python -m tests.bench.fuzz_files $$name || exit 1; \
	done
