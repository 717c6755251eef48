PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
SITE := $(BIN)/zensical build --clean --strict

.PHONY: test lint docs demo browser fuzz bounds

test: lint browser
	$(SITE)
	$(BIN)/pytest

lint: .venv/test.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/docs.installed
	$(BIN)/python docs/reference/generate.py
	$(SITE)
	@echo "Open build/site/index.html. For its search box, run $(BIN)/zensical serve."

# Pages are tested in Chromium. Where it cannot be installed without asking, those tests skip.
browser:
	@command -v chromedriver >/dev/null \
	|| { [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null && apt-get update -qq \
	&& DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
	chromium chromium-driver >/dev/null; } \
	|| echo "To test the reports too, install chromium and chromium-driver."

# Ten minutes of CPU time for each parser. It goes on from where it stopped.
fuzz: .venv/test.installed
	PYTHONPATH=tests $(BIN)/python -m fuzzing

bounds: .venv/test.installed
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(CURDIR)/build/bounds $(BIN)/pytest

demo: .venv/demo.installed
	$(BIN)/senone demo

# The package, with the extra that the file is named after.
.venv/%.installed: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@
