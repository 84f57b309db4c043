"""These tests need the lab around them: python -m lab run -- pytest tests/e2e"""

import pytest

from lab import Lab


@pytest.fixture(scope="session")
def lab():
    return Lab.attach()
