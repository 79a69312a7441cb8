# Each target sets up what it needs in a virtual environment of its own. Only Python 3.11+ is assumed.

PYTHON ?= python3
# `make test EXTRAS=dev,review` leaves out torch, and skips the tests that run a model.
EXTRAS ?= dev,train,hub,review,fleet

comma := ,
DEMO := .venv-demo
DEV := .venv-$(subst $(comma),-,$(EXTRAS))

# A sourced ROS installation would put its own NumPy and pytest plugins ahead of the environment's.
export ROS_PYTHONPATH := $(or $(ROS_PYTHONPATH),$(PYTHONPATH))
unexport PYTHONPATH

.PHONY: demo test test-python test-nodes build-nodes chromium lint docs

demo: $(DEMO)/.installed
	$(DEMO)/bin/atia demo

# Setting up is mostly waiting for downloads, so its three parts go side by side.
test:
	$(MAKE) --jobs 3 --output-sync $(DEV)/.installed chromium build-nodes
	$(MAKE) test-python test-nodes

test-python: $(DEV)/.installed chromium
	OMP_NUM_THREADS=1 $(DEV)/bin/pytest -m 'not alone' --numprocesses 2 --dist loadfile
	$(DEV)/bin/pytest -m alone

# For the review page's tests, which are skipped where there is neither Chromium nor apt.
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)
chromium:
	command -v chromium || command -v chromium-browser || ! command -v apt-get || \
		($(AS_ROOT) apt-get update -qq && $(AS_ROOT) apt-get install -qq --no-install-recommends chromium fonts-dejavu-core)

NODE_TESTS := PYTHON='$(PYTHON)' PYTHONPATH='$(ROS_PYTHONPATH)' test/run
test-nodes:
	$(NODE_TESTS)

build-nodes:
	$(NODE_TESTS) --version

lint: $(DEV)/.installed
	$(DEV)/bin/ruff check .
	$(DEV)/bin/ruff format --check .
	$(DEV)/bin/mypy

docs: $(DEMO)/.installed
	$(DEMO)/bin/python -m atia.settings_page > docs/settings.md

$(DEMO)/.installed: pyproject.toml
	$(PYTHON) -m venv $(DEMO)
	$(DEMO)/bin/pip install --quiet --disable-pip-version-check --editable .
	touch $@

# Ultralytics brings opencv-python, which overwrites the headless build and needs a desktop's libGL.
$(DEV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(DEV)
	$(DEV)/bin/pip install --quiet --disable-pip-version-check --editable '.[$(EXTRAS)]'
	$(DEV)/bin/pip uninstall --quiet --quiet --yes opencv-python
	$(DEV)/bin/pip install --quiet --disable-pip-version-check --force-reinstall --no-deps opencv-python-headless
	touch $@
