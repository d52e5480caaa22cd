import pytest

from tests.guards.network import Network


@pytest.fixture
def network(admin):
    return Network(admin)
