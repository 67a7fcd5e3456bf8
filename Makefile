PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: test lint

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint pytest

.PHONY: pytest
pytest: $(VENV)/.installed-dev
	$(BIN)/python -m pytest --numprocesses auto

$(VENV)/.installed-integration: $(VENV)/.installed-dev
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[integration]'
	touch $@

.PHONY: install-integration
install-integration: $(VENV)/.installed-integration

.PHONY: demo
demo: $(VENV)/.installed
	@$(BIN)/python fixtures/demo.py

.PHONY: check-install
check-install: $(VENV)/.installed-dev
	$(BIN)/python .ci/check_install.py

.PHONY: fixtures
fixtures:
	$(PYTHON) -m fixtures.build

.PHONY: docs
docs: $(VENV)/.installed
	$(BIN)/python -m scripts.commands_page
	$(BIN)/python -m scripts.rules_page
	$(BIN)/python -m scripts.symptoms_page
	$(BIN)/python -m scripts.doctor_page

.PHONY: screenshot
screenshot: $(VENV)/.installed
	$(BIN)/python -m scripts.screenshot

.PHONY: bench
bench: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks $(BENCH_FLAGS)

$(VENV)/.installed-fuzz: $(VENV)/.installed-dev
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[fuzz]'
	touch $@

.PHONY: fuzz
fuzz: $(VENV)/.installed-fuzz
	$(BIN)/python -m fuzz $(FUZZ_FLAGS)
	$(BIN)/python -m fuzz.differential

.PHONY: contracts
contracts: $(VENV)/.installed
	@test -n "$(MIOPEN_GIT)" || { echo "Set MIOPEN_GIT to a git directory of ROCm/MIOpen."; exit 2; }
	$(BIN)/python -m scripts.rebundle "$(MIOPEN_GIT)" $(if $(MONOREPO_GIT),--monorepo "$(MONOREPO_GIT)") \
		$(if $(MONOREPO_ORIGIN),--monorepo-origin "$(MONOREPO_ORIGIN)")

.PHONY: bench-recompile
bench-recompile: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.recompile $(if $(KDB),--kdb "$(KDB)" --library "$(LIBRARY)")

.PHONY: replay
replay: $(VENV)/.installed
	@test -n "$(MIOPEN_GIT)" || { echo "Set MIOPEN_GIT to a git directory of ROCm/MIOpen."; exit 2; }
	$(BIN)/python -m benchmarks.history "$(MIOPEN_GIT)" 2d1fd997 --count 200 $(REPLAY_FLAGS)

.PHONY: replay-monorepo
replay-monorepo: $(VENV)/.installed
	@test -n "$(MONOREPO_GIT)" || { echo "Set MONOREPO_GIT to a git directory of ROCm/rocm-libraries."; exit 2; }
	$(BIN)/python -m benchmarks.history "$(MONOREPO_GIT)" therock-7.13 --count 150 \
		--touching projects/miopen/src $(REPLAY_FLAGS)

.PHONY: test-debian
test-debian: $(VENV)/.installed-dev
	@test -n "$(MIOPEN_ROOT)" || { echo "Set MIOPEN_ROOT to a folder for the Debian root."; exit 2; }
	scripts/debian_root.sh "$(MIOPEN_ROOT)"
	MIOPEN_ROOT="$(MIOPEN_ROOT)" $(BIN)/python -m pytest -m debian

.PHONY: bench-library
bench-library: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.library "$(KDB)" "$(LIBRARY)"
