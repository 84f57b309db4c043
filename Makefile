PYTHON ?= python3
NEWEST_PYTHON ?= python3.13
WORK := $(CURDIR)/.work
VENV := $(WORK)/venv
IMPORTER := $(WORK)/importer
EVENTS := $(WORK)/events
NEWEST := $(WORK)/newest
LINK := $(WORK)/collections/ansible_collections/nodesmith/kube

export PATH := $(VENV)/bin:$(PATH)
export ANSIBLE_COLLECTIONS_PATH := $(WORK)/collections
# Every command of ansible-core 2.19 would print this about one of its own imports.
export PYTHONWARNINGS := ignore:DSA is deprecated

IN_LAB := python -m lab run --
# Each test has a time limit of its own. This one ends what hangs outside a test, or after that limit.
WITHIN := timeout --foreground --verbose --kill-after=30
# Linux shares the cores out among sessions before it heeds a process's own niceness.
WHEN_IDLE := setsid --wait sh -c 'echo 19 >/proc/self/autogroup; exec nice -n 19 "$$@"' sh
PYTEST := $(WITHIN) 60m pytest --quiet --durations=5
# What depends most on Ansible's internals and on the client: connecting, the inventories, actions and whole rollouts.
VERSION_TESTS ?= $(addprefix tests/apiserver/,api inventory) \
	$(addprefix tests/playbooks/test_,awx.py includes.py project_variables.py text.py) tests/playbooks/rollout/test_rollout_resume.py
# Versions of ansible-core beside the newest, the oldest first.
CORES ?= 2.16 2.18
TEST_TOOLS := $(shell grep -E '^(ansible-runner|py-rattler|pytest)' requirements-dev.txt)
# The oldest minor version that conda-forge has, and whichever is its newest.
KUBERNETES_VERSIONS ?= 1.17 1

.PHONY: help tools demo docs samples test test-all test-rest lint sanity test-package test-oldest-core test-versions test-playbooks test-lab
.PHONY: test-judges judge-undo judge-revert judge-patch
.PHONY: test-rehearsal test-model test-events test-control-planes test-upgrade test-cluster-upgrade test-mistakes test-slow faults chaos bench lab-up lab-shell lab-down
.NOTPARALLEL:

help:
	@echo "make demo           start the lab and roll changes out on it (root, Debian or Ubuntu)"
	@echo "make docs           the manual as a site, in .work/site"
	@echo "make samples        run the tutorial on the lab, and write its output into the manual (root)"
	@echo "make test           linters, unit tests and API tests (no root)"
	@echo "make test-all       those, then sanity, the package, the playbooks, the judges and the lab (root, Debian or Ubuntu)"
	@echo "make test-upgrade   take over a lab that the earlier releases set up (root)"
	@echo "make test-control-planes   roll out through three control-plane nodes made by kubeadm (root)"
	@echo "make test-cluster-upgrade  upgrade Kubernetes on such a lab; PARTS='two_steps one_step faults' (root; two hours)"
	@echo "make test-mistakes  roll out mistaken and harmless roles, then reboot and judge each node; MISTAKES=--help (root)"
	@echo "make test-events    the rulebook under ansible-rulebook, on the lab (root; Java 17)"
	@echo "make test-rehearsal the rehearsal beside the real scheduler; SEEDS='FIRST COUNT'"
	@echo "make judge-undo     the undo on 10,000 random hosts; SEEDS='FIRST COUNT' (root)"
	@echo "make judge-revert   1,000 random sequences of changes and reverts; SEEDS='FIRST COUNT' (root)"
	@echo "make judge-patch    patch beside apt and dnf, on 200 random repositories each; SEEDS='FIRST COUNT' (root)"
	@echo "make test-model     100,000 random histories of the engine's decisions"
	@echo "make test-versions  ansible-core 2.16, 2.18 and the newest, with the oldest client; the oldest and the newest Kubernetes"
	@echo "make faults         the whole fault suite, of which make test-all runs a sample (root)"
	@echo "make chaos          kill real rollouts at random instants; CHAOS='--seed 7 --faults 20' (root)"
	@echo "make test-slow      the playbook tests that make test-all leaves out, and all of tests/e2e (root)"
	@echo "make bench          the benchmarks, beside the peers (root; about an hour)"
	@echo "make lab-up, lab-shell, lab-down   a lab for your own playbooks"

demo: tools
	@PYTHONUNBUFFERED=1 python -m lab run --nodes 2 -- $(WITHIN) 20m python -m lab.demo

# Any warning fails it, such as that of a broken link.
docs: tools
	rm -rf $(WORK)/site $(WORK)/site-source && cp -r docs $(WORK)/site-source && mkdir -m 755 $(WORK)/site-source/collection
	antsibull-docs collection --use-current --squash-hierarchy --fail-on-error --no-breadcrumbs \
		--dest-dir $(WORK)/site-source/collection nodesmith.kube
	sphinx-build --quiet --fail-on-warning --jobs auto $(WORK)/site-source $(WORK)/site

samples: tools
	WRITE_SAMPLES=1 $(IN_LAB) $(PYTEST) -m slow -k tutorial tests/e2e/test_manual_pages.py

test: lint
	$(PYTEST) --numprocesses=auto --dist=loadfile tests/unit tests/apiserver

test-all: test test-rest

# The lab's tests mostly wait, so the checks that depend on no clock run beside them.
test-rest: test-oldest-core test-playbooks test-judges
	$(WHEN_IDLE) $(MAKE) sanity docs test-package >$(WORK)/beside-the-lab.log 2>&1 & \
	$(MAKE) test-lab; lab=$$?; wait $$!; others=$$?; cat $(WORK)/beside-the-lab.log; [ $$lab = 0 ] && [ $$others = 0 ]

lint: tools
	ruff check
	ruff format --check --quiet
	mypy
	lint-imports --no-logo --no-cache
	ansible-lint

sanity: tools
	$(WITHIN) 45m tests/sanity/run.sh

test-package: tools $(IMPORTER)/installed
	IMPORTER=$(IMPORTER) $(PYTEST) --numprocesses=auto tests/package

test-oldest-core: $(WORK)/core-$(firstword $(CORES))/installed
	PATH=$(<D)/bin:$$PATH $(PYTEST) --numprocesses=auto tests/playbooks/test_text.py tests/playbooks/test_includes.py

test-versions: $(CORES:%=$(WORK)/core-%/installed)
	@$(NEWEST_PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 13))' || \
		{ echo "The newest ansible-core needs Python 3.13: make test-versions NEWEST_PYTHON=/path/to/python3.13"; exit 1; }
	test -x $(NEWEST)/bin/pip || $(NEWEST_PYTHON) -m venv $(NEWEST)
	$(NEWEST)/bin/pip install --quiet --upgrade ansible-core -r requirements.txt \
		$$(sed -n 's/^kubernetes>=/kubernetes==/p' requirements.txt) $(TEST_TOOLS)
	@$(NEWEST)/bin/pip freeze | grep -E '^(ansible-core|kubernetes)=='
	for core in $(^D) $(NEWEST); do \
		PATH=$$core/bin:$$PATH $(PYTEST) --numprocesses=auto --dist=loadfile $(VERSION_TESTS) || exit; \
	done
	for version in $(KUBERNETES_VERSIONS); do \
		NODESMITH_LAB_KUBERNETES=$$version $(PYTEST) --numprocesses=auto --dist=loadfile tests/apiserver || exit; \
	done

test-playbooks: tools
	$(PYTEST) --numprocesses=auto tests/rehearsal tests/playbooks

test-judges: tools
	$(PYTEST) --numprocesses=auto tests/judges

judge-undo: tools
	$(WITHIN) 3h python -m tests.judges.files $(or $(SEEDS),0 10000)

judge-revert: tools
	$(WITHIN) 3h python -m tests.judges.files.sequences $(or $(SEEDS),0 1000)

judge-patch: tools
	$(WITHIN) 3h python -m tests.judges.packages $(or $(SEEDS),0 200)

test-lab: tools
	$(IN_LAB) sh -c 'python -m tests.support.accounts $(WITHIN) 30m molecule test --all && $(PYTEST) tests/e2e'

test-upgrade: tools
	python -m lab run --nodes 3 -- $(PYTEST) --verbosity=1 --exitfirst tests/upgrade

test-mistakes: tools
	python -m lab run --nodes 2 -- $(WITHIN) 6h python -m tests.mistakes $(MISTAKES)

test-control-planes: tools
	python -m lab run --control-planes 3 --nodes 2 -- $(PYTEST) --verbosity=1 tests/control_planes

# Each part needs a new lab, of the first version that its module names.
test-cluster-upgrade: tools
	for part in $(or $(PARTS),two_steps one_step faults); do \
		module=tests/cluster_upgrade/test_$$part.py; \
		set -- $$(grep ' VERSIONS = ' $$module | grep --only-matching '1\.[0-9.]*'); \
		for version; do python -m lab prepare --kubernetes $$version || exit; done; \
		python -m lab run --control-planes 3 --nodes 2 --kubernetes $$1 -- \
			$(WITHIN) 3h pytest --verbose --exitfirst $$module || exit; \
	done

test-events: tools
	test -x $(EVENTS)/bin/pip || $(PYTHON) -m venv $(EVENTS)
	$(EVENTS)/bin/pip install --quiet ansible-rulebook $$(grep ^ansible-core requirements-dev.txt) -r requirements.txt
	RULEBOOK=$(EVENTS)/bin/ansible-rulebook python -m lab run --nodes 3 -- $(PYTEST) --exitfirst tests/events

test-rehearsal: tools
	$(WITHIN) 60m python -m tests.rehearsal.judge $(or $(SEEDS),1000 200)

test-model: tools
	$(PYTEST) --numprocesses=auto -m slow tests/unit/rollout

test-slow: tools
	$(PYTEST) --numprocesses=auto -m slow tests/playbooks
	$(IN_LAB) $(WITHIN) 4h pytest --quiet -m "" tests/e2e

faults: tools
	$(IN_LAB) $(PYTEST) --verbosity=1 -m "" tests/e2e/rollout/test_rollout_faults.py

chaos: tools
	$(IN_LAB) python -m tests.support.accounts python -m tests.chaos $(CHAOS)

bench: tools
	python -m tests.benchmarks $(BENCH)

tools: $(VENV)/installed

$(VENV)/installed: requirements.txt requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet -r requirements-dev.txt
	mkdir -p $(dir $(LINK)) && ln -sfn $(CURDIR) $(LINK)
	touch $@

$(WORK)/core-%/installed: requirements.txt requirements-dev.txt | tools
	test -x $(@D)/bin/pip || $(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet 'ansible-core==$*.*' -r requirements.txt $(TEST_TOOLS)
	touch $@

# Its pins of linters that it need not run conflict with ours, so it borrows its other dependencies from the venv.
$(IMPORTER)/installed: requirements-importer.txt | tools
	$(VENV)/bin/pip install --quiet --no-deps --upgrade --target $(IMPORTER) -r $<
	touch $@

lab-up lab-shell lab-down: lab-%: tools
	@$(VENV)/bin/python -m lab $*
