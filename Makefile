PYTHON ?= python3
WORK := $(CURDIR)/.work
VENV := $(WORK)/venv
LINK := $(WORK)/collections/ansible_collections/nodesmith/kube

export PATH := $(VENV)/bin:$(PATH)
export ANSIBLE_COLLECTIONS_PATH := $(WORK)/collections
# Every command of ansible-core 2.19 would print this about one of its own imports.
export PYTHONWARNINGS := ignore:DSA is deprecated

.PHONY: tools lab-up lab-shell lab-down

tools: $(VENV)/installed

$(VENV)/installed: requirements.txt requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet -r requirements-dev.txt
	mkdir -p $(dir $(LINK)) && ln -sfn $(CURDIR) $(LINK)
	touch $@

lab-up lab-shell lab-down: lab-%: tools
	@$(VENV)/bin/python -m lab $*
