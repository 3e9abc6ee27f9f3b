# Every target sets up what it needs in .venv. `make help` lists them.

PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
INSTALL := "$(BIN)/python" -m pip install --quiet --no-compile --constraint constraints.txt
RUNTIME := $(VENV)/.runtime
DEV := $(VENV)/.dev
QUARTO_ENV ?= .tools/quarto
OLDEST := .tools/oldest
WORKERS ?= 2
# Packages are installed uncompiled, so the many processes of the tests must be free to share bytecode.
TEST_ENV := PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
PYTEST := -m pytest --numprocesses $(WORKERS) --dist worksteal --durations 10

ifneq ($(wildcard ../shared/data),)
export CYCLE_REPR_DATA ?= $(abspath ../shared/data)
endif

.PHONY: help demo test test-oldest lint export readme docs docs-check lab bench gpu-check
.NOTPARALLEL:

help:  ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-12s %s\n", $$1, $$2}' Makefile

demo: $(RUNTIME)  ## Train and evaluate on simulated histories, writing to demo/
	"$(BIN)/cycle-repr" demo --out demo

test: lint  ## Run every check: lint, types, tests and notebooks
	$(TEST_ENV) "$(BIN)/python" $(PYTEST)

# It keeps a torch that is already there. tests/project needs the tools for notebooks, which ask for newer packages.
test-oldest:  ## Run the library's tests on the oldest versions that settings.ini allows
	$(PYTHON) -m venv $(OLDEST)
	$(OLDEST)/bin/pip show --quiet torch || $(OLDEST)/bin/pip install --quiet --constraint constraints.txt torch
	$(OLDEST)/bin/pip install --quiet --no-compile --editable . pytest pytest-xdist hypothesis nbformat 'python-dateutil<3' \
		$$(sed -n '/^requirements/,/^excel/{s/^[a-z_]* = //;s/torch>=[0-9.]*//;s/>=/==/g;p;}' settings.ini)
	$(TEST_ENV) $(OLDEST)/bin/python $(PYTEST) --ignore tests/project

lint: $(DEV)  ## Run ruff and mypy
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy" cycle_repr tools $(wildcard benchmarks/*.py)

export: $(DEV)  ## Format and clean the notebooks, and generate cycle_repr/ and the reference from them
	"$(BIN)/ruff" format --quiet .
	"$(BIN)/nbdev-clean"
	"$(BIN)/python" tools/tidy.py
	"$(BIN)/nbdev-export"
	"$(BIN)/python" tools/reference.py

readme: $(DEV)  ## Generate README.md from nbs/index.ipynb
	"$(BIN)/python" tools/readme.py

# Left to itself, nbdev would install a missing Quarto with sudo.
docs: $(DEV)  ## Build the site in _docs/
	@if command -v quarto >/dev/null; then \
		"$(BIN)/nbdev-docs" --n-workers 0; \
	elif command -v micromamba >/dev/null; then \
		{ test -x "$(QUARTO_ENV)/bin/quarto" || micromamba create -y -q -p "$(abspath $(QUARTO_ENV))" -c conda-forge quarto; } && \
		micromamba run -p "$(abspath $(QUARTO_ENV))" "$(BIN)/nbdev-docs" --n-workers 0; \
	else \
		echo "The site needs Quarto. Install it from https://quarto.org/docs/get-started/" >&2; exit 1; \
	fi
	"$(BIN)/python" tools/finish_site.py _docs
	@echo "Open _docs/index.html"

docs-check: $(DEV)  ## Open the built site in Chromium, offline. SCREENSHOTS=folder saves every page
	"$(BIN)/python" tools/check_site.py _docs $(if $(SCREENSHOTS),--screenshots "$(SCREENSHOTS)")

# The settings turn autosave off, so that running a notebook changes no file until you save it. JupyterLab runs a stored
# output, such as the tour's slider, only in a notebook that is marked as trusted.
lab: $(DEV)  ## Open the front page in JupyterLab, with every extra installed
	@mkdir -p "$(VENV)/share/jupyter/lab/settings"
	@cp tools/jupyterlab.json "$(VENV)/share/jupyter/lab/settings/overrides.json"
	@"$(BIN)/jupyter-trust" nbs/*/00_tour.ipynb >/dev/null
	PATH="$(BIN):$$PATH" jupyter lab nbs --LabApp.default_url=/lab/tree/index.ipynb

bench: $(RUNTIME)  ## Time training and sampling, and then every feature beside its floor
	"$(BIN)/python" benchmarks/speed.py
	"$(BIN)/python" benchmarks/sampling.py
	"$(BIN)/python" benchmarks/ratios.py

# Only files with CUDA tests are collected, since the others import development tools.
gpu-check: export PYTHONPATH := $(CURDIR)$(if $(PYTHONPATH),:$(PYTHONPATH))
gpu-check:  ## Run the CUDA tests and the benchmark with this machine's own Python, installing nothing
	@$(PYTHON) -c "import sys, torch; torch.cuda.is_available() or sys.exit('$(PYTHON) sees no CUDA device.')"
	$(PYTHON) -m pytest -m cuda $$(grep -rl --include='test_*.py' 'mark\.cuda' tests)
	$(PYTHON) benchmarks/speed.py
	$(PYTHON) benchmarks/sampling.py

$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c "import sys; sys.version_info >= (3, 11) or sys.exit('Needs Python 3.11 or later: make PYTHON=...')"
	$(PYTHON) -m venv "$(VENV)"

$(RUNTIME): constraints.txt settings.ini setup.py pyproject.toml | $(VENV)/pyvenv.cfg
	@echo "Installing the library in $(VENV). The first time takes a few minutes."
	$(INSTALL) torch
	$(INSTALL) --editable .
	@touch "$@"

$(DEV): $(RUNTIME)
	$(INSTALL) --editable ".[dev]"
	@touch "$@"
