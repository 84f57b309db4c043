import os

import pytest


@pytest.fixture(autouse=True)
def _root():
    if os.geteuid() != 0:
        pytest.fail("This judge needs root, to give each case mounts and a root folder of its own. Use sudo.")
