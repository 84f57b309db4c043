import pytest

from plugins.module_utils.api.connection import Connection, choose

AWX = {
    "K8S_AUTH_HOST": "https://awx",
    "K8S_AUTH_API_KEY": "t",
    "K8S_AUTH_VERIFY_SSL": "True",
    "K8S_AUTH_SSL_CA_CERT": "/ca",
}


@pytest.mark.parametrize(
    ("arguments", "inherited", "expected"),
    [
        ({}, None, Connection(host="https://awx", api_key="t", validate_certs=True, ca_cert="/ca")),
        ({}, Connection(context="east"), Connection(context="east")),
        ({"api_key": "own"}, Connection(context="east"), Connection(context="east", api_key="own")),
        ({"kubeconfig": "/k"}, Connection(context="east"), Connection(kubeconfig="/k")),
    ],
)
def test_own_arguments_then_the_inventory_then_the_environment(arguments, inherited, expected):
    assert choose(arguments, AWX, inherited) == expected
