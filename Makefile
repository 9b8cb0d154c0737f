# `make demo` and `make test` set up all they need, each in a virtual environment of its own.
PYTHON ?= python3
DEMO := .venv
TEST := .venv-test$(if $(ROS_DISTRO),-$(ROS_DISTRO))

# ROS brings pytest plugins that fail under a newer pytest, and the tests need none.
PYTEST := PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(TEST)/bin/python -m pytest
# Deno only lints the browser view's scripts. It comes from PyPI with the other tools.
DENO := DENO_NO_UPDATE_CHECK=1 $(TEST)/bin/deno

.PHONY: demo test test-setup lint kernels test-nodes test-others docs clean

demo: $(DEMO)/ready
	$(DEMO)/bin/lingbot-map demo --output out/demo --force

# The demo compiles the kernels once. Then the node tests, which mostly wait, run beside the others.
test: $(TEST)/ready
	$(MAKE) --jobs 2 --output-sync --no-print-directory lint kernels
	$(MAKE) --jobs 2 --keep-going --output-sync --no-print-directory test-nodes test-others

test-setup: $(TEST)/ready

lint: $(TEST)/ready
	$(TEST)/bin/python -m ruff check .
	$(TEST)/bin/python -m ruff format --check .
	$(TEST)/bin/python -m mypy
	$(DENO) lint
	$(DENO) fmt --check

kernels: $(TEST)/ready
	$(TEST)/bin/python -m lingbot_map demo --output out/test --force

test-nodes: $(TEST)/ready
	$(PYTEST) test/test_nodes*.py

test-others: $(TEST)/ready
	$(PYTEST) --ignore-glob 'test/test_nodes*.py'

docs: $(DEMO)/ready
	$(DEMO)/bin/python docs/settings_page.py

clean:
	rm -rf .venv .venv-test* build *.egg-info

$(DEMO)/ready: setup.py
	$(PYTHON) -m venv $(DEMO)
	$(DEMO)/bin/python -m pip install --quiet --editable .
	touch $@

# The node tests use the ROS that is sourced, with its own NumPy, or else rclpy from wheels.
$(TEST)/ready: setup.py test/ros/requirements.txt
ifdef ROS_DISTRO
	$(PYTHON) -m venv --system-site-packages $(TEST)
	$(TEST)/bin/python -m pip install --quiet --editable '.[test]' \
		"numpy==$$($(PYTHON) -c 'import numpy; print(numpy.__version__)')"
else
	$(PYTHON) -m venv $(TEST)
	$(TEST)/bin/python -m pip install --quiet --editable '.[test]' --requirement test/ros/requirements.txt
	$(TEST)/bin/python test/ros/build_interfaces.py test/ros/tf2_msgs test/ros/map_msgs
endif
	$(TEST)/bin/python -c 'import rclpy, map_msgs.msg, tf2_msgs.msg'
	touch $@
