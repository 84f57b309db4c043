import pytest

from tests.judges.packages.product import Host
from tests.judges.packages.roots import ROOTS


@pytest.fixture(params=ROOTS)
def manager(request):
    return request.param


@pytest.fixture
def repository(manager, tmp_path):
    with ROOTS[manager].Repository(tmp_path / "repository") as served:
        yield served


@pytest.fixture
def root(manager, repository, tmp_path):
    return ROOTS[manager](tmp_path / "root", repository)


@pytest.fixture
def host(root):
    return Host(root)
