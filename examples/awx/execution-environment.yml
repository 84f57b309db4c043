---
# ansible-builder build --tag registry.example.com/nodesmith-ee
# The builder takes the collection's Python and system packages from its meta/execution-environment.yml.
version: 3
images:
  base_image:
    name: registry.example.com/centos:stream9
dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core>=2.19
  ansible_runner:
    package_pip: ansible-runner>=2.4.3
  # Not in the project's collections/requirements.yml: what AWX installs from there would hide the image's.
  galaxy:
    collections:
      - {name: https://example.com/nodesmith/kube.git, type: git, version: v0.3.0}
additional_build_steps:
  prepend_galaxy:
    - RUN $PKGMGR install -y git-core
