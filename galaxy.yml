---
namespace: nodesmith
name: kube
version: 0.3.0
readme: README.md
authors:
  - The nodesmith.kube maintainers
description: Change what is installed on Kubernetes hosts, a few nodes at a time, with a plan, limits and rollback
license:
  - GPL-3.0-or-later
tags:
  - infrastructure
  - linux
  - networking
  - kubernetes
repository: https://example.com/nodesmith/kube
build_ignore:
  - .ansible
  - .ansible-lint*
  - .ci
  - .gitignore
  - .mypy_cache
  - .pytest_cache
  - .ruff_cache
  - .work
  - Makefile
  - extensions/molecule
  - lab
  - pyproject.toml
  - requirements-*.txt
  - tests
  - "*.tar.gz"
  - .venv
  - venv
