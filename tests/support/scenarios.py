"""ansible-playbook for molecule: in the lab, as the account `rollout`. A lab that this starts ends with destroy.yml."""

import os
import subprocess
import sys
from pathlib import Path

from lab import lifecycle
from lab.layout import FOLDER, KUBECONFIG

OURS = FOLDER / "started-by-molecule"
PYTHON = [sys.executable, "-m"]


def from_outside(arguments):
    destroying = any(Path(word).name == "destroy.yml" for word in arguments) and "--syntax-check" not in arguments
    if not lifecycle.is_up():
        if destroying:
            return 0
        subprocess.check_call([*PYTHON, "lab", "up"])
        OURS.touch()
    code = subprocess.call([*PYTHON, "lab", "run", "--", *PYTHON, __spec__.name, *arguments])
    if destroying and OURS.exists():
        subprocess.check_call([*PYTHON, "lab", "down"])
    return code


def from_inside(arguments):
    as_account = [*PYTHON, "tests.support.accounts"] * (os.environ["KUBECONFIG"] == str(KUBECONFIG))
    real, inventory = Path(sys.executable).with_name("ansible-playbook"), f"--inventory={FOLDER / 'inventory'}"
    return subprocess.call(
        [*as_account, real, inventory, *arguments], env={**os.environ, "ADMIN_KUBECONFIG": KUBECONFIG}
    )


if __name__ == "__main__":
    sys.exit((from_inside if "NODESMITH_LAB" in os.environ else from_outside)(sys.argv[1:]))
