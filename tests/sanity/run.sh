#!/usr/bin/env bash
# Run ansible-test sanity on a copy of the work tree: it insists on a real folder named after the collection.
set -euo pipefail
work=$PWD/.work/sanity
copy=$work/ansible_collections/nodesmith/kube

rm -rf "$copy"
mkdir -p "$copy" "$work/home/.ansible/test/cache"
git ls-files -z --cached --others --exclude-standard -- ':!tests/fixtures' |
    tar --create --null --ignore-failed-read --files-from=- | tar --extract --directory="$copy"

# ansible-test would download a pip installer from its own site. Python has one, so PyPI is all that must be reachable.
installer=$(python -c '
from types import SimpleNamespace
from ansible_test._internal.python_requirements import get_venv_packages
print("get_pip_" + get_venv_packages(SimpleNamespace(version=""))["pip"].replace(".", "_") + ".py")')
echo 'import ensurepip; ensurepip.bootstrap()' >"$work/home/.ansible/test/cache/$installer"
ln -sfn "$HOME/.config" "$work/home/.config" # pip's settings

cd "$copy"
git init --quiet
HOME=$work/home ansible-test sanity --python "$(python -c 'import sys; print("%d.%d" % sys.version_info[:2])')" "$@"
