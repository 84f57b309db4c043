"""These tests need the lab around them: python -m lab run -- pytest tests/e2e"""

import pytest

from tests.support import accounts


@pytest.fixture(scope="module", autouse=True)
def least_privilege(request, lab):
    """Commands run as the account `rollout`, with the grants of the module's mark. `lab` stays the administrator."""
    grants = [name for mark in request.node.iter_markers("grants") for name in mark.args]
    with accounts.granted(lab, *grants), pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", str(accounts.kubeconfig_of(lab, "rollout")))
        yield
