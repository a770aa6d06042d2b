WHEELS ?= deploy/ansible/wheels
WHEEL_PYTHONS ?= 3.10 3.11 3.12 3.13 3.14
WHEEL_MACHINE ?= x86_64
DOWNLOAD := $(BIN)/python -m pip download --quiet --no-deps --only-binary :all: --dest $(WHEELS)

.PHONY: wheels bench-fleet

# Everything that the Ansible role installs, for hosts with no network. Needs uv, which resolves for
# another Python than its own; pip would judge the markers by the one that runs it.
wheels: $(VENV)/.dev
	mkdir -p $(WHEELS)
	rm -f $(WHEELS)/gpudoctor-*.whl $(WHEELS)/pip-*.whl
	$(BIN)/python -m build --wheel --no-isolation --outdir $(WHEELS) .
	$(DOWNLOAD) --python-version $(firstword $(WHEEL_PYTHONS)) pip
	for python in $(WHEEL_PYTHONS); do \
		pins=$$(uv pip compile --quiet --no-header --no-annotate --python $(BIN)/python --python-version $$python \
			--python-platform linux --constraint requirements-dev.lock pyproject.toml) && \
		$(DOWNLOAD) --python-version $$python --platform manylinux2014_$(WHEEL_MACHINE) \
			--platform manylinux_2_28_$(WHEEL_MACHINE) $$pins || exit; \
	done

bench-fleet: $(VENV)/.dev
	$(BIN)/python -m tests.bench.fleet
