"""Files that stand for more than they are, and a kubeconfig that is saved whole or not at all."""

import pytest
import yaml

from plugins.module_utils.api import kubeconfig
from plugins.module_utils.api.connection import Connection
from plugins.module_utils.errors import Failure
from plugins.module_utils.network import manifests
from plugins.module_utils.network.dialects import NODE_CONFIG

HEAD = f"apiVersion: {NODE_CONFIG.configs.api_version}\nkind: RoutingTable\nmetadata: {{name: t}}\n"
LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 10))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LAUGHS + "spec: {tableId: *a9}", "more than 100000 values"),
        ("spec: " + "[" * 100_000, "100 deep"),
        ("spec: &s [*s]", "holds itself"),
    ],
    ids=["aliases", "brackets", "cycle"],
)
def test_they_are_refused_by_name(tmp_path, text, cause):
    (file := tmp_path / "given.yml").write_text(HEAD + text)
    with pytest.raises(Failure, match=f"given.yml.*{cause}"):
        manifests.read([str(file)], NODE_CONFIG, print)
    with pytest.raises(Failure, match=r"given\.yml is not valid YAML"):
        kubeconfig.select(Connection(kubeconfig=str(file)))


def test_an_ordinary_alias_works(tmp_path):
    (file := tmp_path / "given.yml").write_text(HEAD + "x: &table 200\nspec: {tableId: *table}")
    assert manifests.read([str(file)], NODE_CONFIG, print)["routingTable"] == {"t": {"tableId": 200}}


def test_a_kubeconfig_is_whole_whenever_its_saving_ends(tmp_path, monkeypatch):
    (file := tmp_path / "real").write_text("token: old\n")
    file.chmod(0o640)
    (link := tmp_path / "config").symlink_to(file)

    def killed(content, stream):
        stream.write("tok")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(yaml, "safe_dump", killed)
        kubeconfig.Document(link, {"token": "new"}).save()
    assert file.read_text() == "token: old\n"
    kubeconfig.Document(link, {"token": "new"}).save()
    assert (link.is_symlink(), file.read_text(), file.stat().st_mode & 0o777) == (True, "token: new\n", 0o640)
