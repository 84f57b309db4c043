"""Every runtime and distribution, on files: what is written, and that removal gives each file back."""

import fnmatch
import random
import tomllib

import pytest
import tomlkit

from plugins.module_utils.errors import Failure
from plugins.module_utils.host.runtime import KNOWN, Runtime
from plugins.module_utils.kata import toml_text
from plugins.module_utils.kata.registration import Handler, register
from plugins.module_utils.kata.releases import Shim

MAIN = "/etc/containerd/config.toml"
CRI, CRI3 = "io.containerd.grpc.v1.cri", "io.containerd.cri.v1.runtime"
SETTINGS = f"""# Keep this comment.
[plugins."{CRI}".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  [plugins."{CRI}".containerd.runtimes.runc.options]
    SystemdCgroup = true  # and this one
[plugins."{CRI}".registry]
  config_path = "/etc/containerd/certs.d"
"""
V2 = "version = 2\n" + SETTINGS
IMPORTS = 'imports = ["/etc/containerd/conf.d/*.toml"]\n'
DROP_IN = "/etc/containerd/conf.d/nodesmith-kata.toml"


class Host:
    def __init__(self, files, distribution="containerd", version="1.7.24"):
        known = next(runtime for runtime in KNOWN if runtime.distribution == distribution)
        self.runtime = Runtime(distribution, known.unit, known.config, known.socket, version)
        self.files, self.owned, self.homes = dict(files), [], {}

    def read(self, patterns):
        return {path: self.files[path] for pattern in patterns for path in sorted(fnmatch.filter(self.files, pattern))}

    def want(self, *shims, snapshotter="", **options):
        handlers = [Handler(Shim(name), snapshotter) for name in shims]
        result = register(self.runtime, self.read, handlers, self.owned, self.homes, **options)
        self.files = {path: text for path, text in {**self.files, **result.files}.items() if text is not None}
        self.owned, self.homes = [handler.shim.handler for handler in handlers], result.homes
        return result

    def runtimes(self, path=MAIN, plugin=CRI):
        return tomllib.loads(self.files[path].removeprefix("\ufeff"))["plugins"][plugin]["containerd"]["runtimes"]

    def assert_steady_and_reversible(self, original):
        assert self.want(*(name.removeprefix("kata-") for name in self.owned)).files == {}
        self.want()
        assert self.files == original
        assert self.want().files == {}


@pytest.mark.parametrize(
    "text",
    [V2, V2.rstrip(), V2.replace("\n", "\r\n"), "\ufeff" + V2, V2 + "\n\n", V2 + "# caf\udce9\n"],
    ids=["plain", "no final newline", "CRLF", "BOM", "blank lines", "Latin-1 comment"],
)
def test_settings_and_comments_survive_and_the_file_comes_back_as_it_was(text):
    host = Host({MAIN: text})
    host.want("qemu", "dragonball")
    assert host.files[MAIN].startswith(text)
    runtimes = host.runtimes()
    assert runtimes["runc"]["options"] == {"SystemdCgroup": True}
    assert runtimes["kata-qemu"]["runtime_path"] == "/opt/kata/bin/containerd-shim-kata-v2"
    assert runtimes["kata-dragonball"]["runtime_path"] == "/opt/kata/runtime-rs/bin/containerd-shim-kata-v2"
    assert runtimes["kata-qemu"]["options"]["ConfigPath"].endswith("/runtimes/qemu/configuration-qemu.toml")
    host.assert_steady_and_reversible({MAIN: text})


def test_containerd_1_gets_the_handler_in_the_last_import_that_has_the_cri_section():
    files = {
        MAIN: 'version = 2\nimports = ["conf.d/*.toml"]\n[plugins."io.containerd.grpc.v1.cri"]\nsandbox_image = "x"\n',
        "/etc/containerd/conf.d/10-cri.toml": SETTINGS,
        "/etc/containerd/conf.d/20-debug.toml": '[debug]\nlevel = "info"\n',
    }
    host = Host(files)
    assert list(host.want("qemu").files) == ["/etc/containerd/conf.d/10-cri.toml"]
    assert set(host.runtimes("/etc/containerd/conf.d/10-cri.toml")) == {"runc", "kata-qemu"}
    host.assert_steady_and_reversible(files)


@pytest.mark.parametrize(
    ("version", "loaded"), [("1.6.20~ds1", False), ("1.6.30", True), ("1.7.15", False), ("1.7.16", True)]
)
def test_the_handler_stays_out_of_a_relative_glob_that_this_containerd_does_not_load(version, loaded):
    imported = "/etc/containerd/conf.d/cri.toml"
    files = {MAIN: 'imports = ["conf.d/*.toml"]\n' + V2, imported: SETTINGS}
    host = Host(files, version=version)
    assert list(host.want("qemu").files) == [imported if loaded else MAIN]
    host.assert_steady_and_reversible(files)


def test_the_block_follows_a_cri_section_that_moves_to_an_import():
    host = Host({MAIN: 'imports = ["/etc/containerd/*.inc"]\n' + V2})
    host.want("qemu")
    host.files["/etc/containerd/new.inc"] = SETTINGS
    host.want("qemu")
    assert "kata" not in host.files[MAIN]
    assert "kata-qemu" in host.runtimes("/etc/containerd/new.inc")


@pytest.mark.parametrize(
    ("files", "version", "plugin", "names"),
    [
        ({}, "1.6.20", CRI, {"runc", "kata-qemu"}),
        ({}, "2.1.0", CRI3, {"kata-qemu"}),
        ({MAIN: ""}, "1.6.20", "cri", {"runc", "kata-qemu"}),
        ({MAIN: ""}, "2.2.7", CRI3, {"kata-qemu"}),
        ({MAIN: "version = 1\n"}, "2.0.0", CRI3, {"kata-qemu"}),
        ({MAIN: ""}, "2.3.0", "cri", {"kata-qemu"}),
        ({MAIN: "version = 2\n"}, "2.1.0", CRI, {"kata-qemu"}),
        ({MAIN: "version = 3\n"}, "2.1.0", CRI3, {"kata-qemu"}),
        ({MAIN: "version = 4\n"}, "2.3.0", CRI3, {"kata-qemu"}),
    ],
)
def test_the_plugin_follows_the_files_version_and_containerd_1_keeps_runc(files, version, plugin, names):
    host = Host(files, version=version)
    host.want("qemu")
    assert set(host.runtimes(plugin=plugin)) == names
    host.assert_steady_and_reversible(files)


@pytest.mark.parametrize(
    ("version", "by_path"),
    [("1.6.20~ds1", True), ("1.6.21", False), ("1.7.0", True), ("1.7.1", False), ("2.1.9", True)],
)
def test_releases_that_do_not_always_heed_runtime_path_get_the_path_as_the_type(version, by_path):
    host = Host({MAIN: V2}, version=version)
    host.want("qemu")
    entry = host.runtimes()["kata-qemu"]
    assert entry["runtime_type"] == (entry["runtime_path"] if by_path else "io.containerd.kata-qemu.v2")


def test_containerd_2_gets_a_drop_in_where_it_imports_a_folder():
    files = {MAIN: 'version = 3\nimports = ["/etc/containerd/conf.d/*.toml"]\n'}
    host = Host(files, version="2.2.0")
    host.want("fc", snapshotter="devmapper")
    drop_in = tomllib.loads(host.files["/etc/containerd/conf.d/nodesmith-kata.toml"])
    assert host.files[MAIN] == files[MAIN]
    assert drop_in["version"] == 3
    assert (
        drop_in["plugins"]["io.containerd.cri.v1.images"]["runtime_platforms"]["kata-fc"]["snapshotter"] == "devmapper"
    )
    host.want("fc")
    host.assert_steady_and_reversible(files)


@pytest.mark.parametrize(
    ("release", "main", "imported", "stated", "plugin"),
    [
        ("2.1.9", "version = 3\n", V2, 2, CRI),  # stating 3 would switch off the import's SystemdCgroup
        ("2.1.9", "version = 2\n", "version = 3\n", 3, CRI3),
        ("2.1.9", "version = 2\n", SETTINGS, 2, CRI),
        ("2.1.9", f'version = 3\n[plugins."{CRI3}".containerd.runtimes.runc]\nsandboxer = "x"\n', V2, 2, CRI3),
        ("2.3.0", "version = 3\n", V2, 3, CRI3),
        ("2.3.0", "", V2, None, "cri"),
    ],
)
def test_a_drop_in_keeps_the_version_that_containerd_2_takes_from_all_files(release, main, imported, stated, plugin):
    files = {MAIN: IMPORTS + main, "/etc/containerd/conf.d/10.toml": imported}
    host = Host(files, version=release)
    host.want("qemu")
    assert tomllib.loads(host.files[DROP_IN]).get("version") == stated
    assert set(host.runtimes(DROP_IN, plugin)) == {"kata-qemu"}
    host.assert_steady_and_reversible(files)


def test_a_drop_in_follows_a_new_version_of_the_main_file():
    host = Host({MAIN: IMPORTS + V2}, version="2.1.9")
    host.want("qemu")
    host.files[MAIN] = IMPORTS + "version = 3\n"
    host.want("qemu")
    assert set(host.runtimes(DROP_IN, CRI3)) == {"kata-qemu"}
    host.assert_steady_and_reversible({MAIN: IMPORTS + "version = 3\n"})


def test_containerd_1_takes_the_version_from_an_import_too():
    files = {MAIN: IMPORTS, "/etc/containerd/conf.d/10.toml": V2}
    host = Host(files)
    assert list(host.want("qemu").files) == ["/etc/containerd/conf.d/10.toml"]
    assert set(host.runtimes("/etc/containerd/conf.d/10.toml")) == {"runc", "kata-qemu"}
    host.assert_steady_and_reversible(files)


def test_what_the_user_adds_after_the_install_survives_the_uninstall():
    host = Host({MAIN: V2.rstrip()})
    host.want("qemu")
    host.files[MAIN] += '[debug]\nlevel = "warn"\n'
    assert host.want("qemu").files == {}
    host.want()
    assert host.files[MAIN] == V2 + '[debug]\nlevel = "warn"\n'


def test_a_file_rewritten_without_its_comments_is_still_cleaned():
    host = Host({MAIN: V2})
    host.want("qemu")
    host.files[MAIN] = tomlkit.dumps(tomllib.loads(host.files[MAIN]))
    assert host.want("clh").foreign == []
    assert set(host.runtimes()) == {"runc", "kata-clh"}


def test_an_import_into_opt_kata_leaves_with_the_uninstall():
    host = Host({MAIN: V2, "/etc/mine.toml": ""})
    host.want("qemu")
    host.files[MAIN] = 'imports = ["/opt/kata/containerd/config.d/old.toml", "/etc/mine.toml"]\n' + host.files[MAIN]
    host.want()
    assert host.files[MAIN] == 'imports = ["/etc/mine.toml"]\n' + V2
    assert host.want().files == {}


def test_another_installers_handler_is_named_and_replaced():
    theirs = f'[plugins."{CRI}".containerd.runtimes.kata-qemu]\nruntime_type = "io.containerd.kata-qemu.v2"\n'
    host = Host({MAIN: V2 + theirs})
    assert host.want("qemu").foreign == [f"the handler kata-qemu in {MAIN}"]
    assert host.files[MAIN].startswith(V2)
    assert "runtime_path" in host.runtimes()["kata-qemu"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("version = 2\n[plugins\n", "is not valid TOML"),
        (f'version = 2\n[plugins."{CRI}".containerd]\nruntimes = {{runc = {{runtime_type = "x"}}}}\n', "inline table"),
    ],
)
def test_a_file_that_cannot_be_extended_is_refused(text, cause):
    with pytest.raises(Failure, match=f"{MAIN}.*{cause}"):
        Host({MAIN: text}).want("qemu")


@pytest.mark.parametrize("distribution", ["k3s", "rke2"])
@pytest.mark.parametrize(
    ("rendered", "version", "template", "plugin"),
    [(V2, "1.7.20-k3s1", "config.toml.tmpl", CRI), ("version = 3\n", "2.0.4-k3s2", "config-v3.toml.tmpl", CRI3)],
)
def test_rancher_without_a_drop_in_import_gets_a_template_that_extends_the_base(
    distribution, rendered, version, template, plugin
):
    folder = f"/var/lib/rancher/{distribution}/agent/etc/containerd"
    files = {f"{folder}/config.toml": rendered}
    host = Host(files, distribution, version)
    assert list(host.want("qemu").files) == [f"{folder}/{template}"]
    assert host.files[f"{folder}/{template}"].startswith('{{ template "base" . }}\n')
    host.files[f"{folder}/config.toml"] = host.files[f"{folder}/{template}"].replace(
        '{{ template "base" . }}', rendered
    )
    assert "kata-qemu" in host.runtimes(f"{folder}/config.toml", plugin)
    host.assert_steady_and_reversible({f"{folder}/config.toml": host.files[f"{folder}/config.toml"]})


def test_an_existing_k3s_template_keeps_its_content():
    folder = "/var/lib/rancher/k3s/agent/etc/containerd"
    template = '{{ template "base" . }}\n{{ if .Foo }}[debug]{{ end }}\n'
    files = {f"{folder}/config.toml": V2, f"{folder}/config.toml.tmpl": template}
    host = Host(files, "k3s", "2.0.4-k3s2")
    assert host.want("qemu").files[f"{folder}/config.toml.tmpl"].startswith(template)
    host.assert_steady_and_reversible(files)


def test_a_k3s_template_with_its_own_kata_handler_is_refused():
    folder = "/var/lib/rancher/k3s/agent/etc/containerd"
    theirs = f'[plugins."{CRI}".containerd.runtimes.kata-qemu]\nruntime_type = "x"\n'
    host = Host({f"{folder}/config.toml": V2 + theirs, f"{folder}/config.toml.tmpl": theirs}, "k3s")
    with pytest.raises(Failure, match="already defines"):
        host.want("qemu")


def test_k3s_with_a_drop_in_import_gets_a_drop_in():
    folder = "/var/lib/rancher/k3s/agent/etc/containerd"
    files = {f"{folder}/config.toml": f'version = 3\nimports = ["{folder}/config-v3.toml.d/*.toml"]\n'}
    host = Host(files, "k3s", "2.2.0-k3s1")
    assert list(host.want("qemu").files) == [f"{folder}/config-v3.toml.d/nodesmith-kata.toml"]
    host.assert_steady_and_reversible(files)


@pytest.mark.parametrize(("release", "version", "plugin"), [("1.7.24", 2, CRI), ("2.2.0", 3, CRI3)])
def test_k0s_gets_a_drop_in_of_its_own_version(release, version, plugin):
    files = {"/etc/k0s/containerd.toml": f'# k0s_managed=true\nversion = {version}\nimports = ["/run/k0s/cri.toml"]\n'}
    host = Host(files, "k0s", release)
    host.want("qemu")
    drop_in = "/etc/k0s/containerd.d/nodesmith-kata.toml"
    assert set(host.runtimes(drop_in, plugin)) == {"kata-qemu"}
    merged = {"/run/k0s/cri.toml": tomlkit.dumps(tomllib.loads(host.files[drop_in]))}
    host.files.update(merged)
    host.assert_steady_and_reversible({**files, **merged})


def test_microk8s_gets_its_template_edited_and_keeps_its_own_kata_handler():
    folder = "/var/snap/microk8s/current/args"
    template = V2 + f'[plugins."{CRI}".containerd.runtimes.kata]\nruntime_type = "${{RUNTIME_TYPE}}"\n'
    files = {f"{folder}/containerd.toml": template, f"{folder}/containerd-template.toml": template}
    host = Host(files, "microk8s", "1.6.28")
    assert host.want("qemu").foreign == []
    assert set(host.runtimes(f"{folder}/containerd-template.toml")) == {"runc", "kata", "kata-qemu"}
    host.assert_steady_and_reversible(files)


def test_crio_gets_a_drop_in_and_kata_deploys_is_named():
    host = Host({"/etc/crio/crio.conf.d/99-kata-deploy": "[crio]\n"}, "crio", "1.33.0")
    assert host.want("qemu", log_level="debug").foreign == ["/etc/crio/crio.conf.d/99-kata-deploy (kata-deploy)"]
    runtime = tomllib.loads(host.files["/etc/crio/crio.conf.d/99-nodesmith-kata.conf"])["crio"]["runtime"]
    assert runtime["log_level"] == "debug"
    assert runtime["runtimes"]["kata-qemu"]["runtime_type"] == "vm"
    host.want("qemu")
    host.assert_steady_and_reversible({})


def test_any_text_comes_back_from_under_any_series_of_blocks():
    chance = random.Random(5)
    for _round in range(300):
        original = "".join(
            chance.choices(["a = 1", "\n", "\r\n", "# END", " ", "[t]", "{{ x }}"], k=chance.randrange(6))
        )
        text = original
        for value in chance.choices(["x", 'quote " \\ \n', toml_text.END], k=3):
            text = toml_text.with_block(text, {"table": {"key": value}})
        assert toml_text.without_block(text) == original


@pytest.mark.parametrize("version", ["1.7.24", "2.1.4"])
def test_nvidias_copy_of_the_section_is_repaired_without_an_adoption(version):
    host, nvidia = Host({MAIN: V2}, version=version), "/etc/containerd/conf.d/99-nvidia.toml"
    host.want("qemu")
    host.files[nvidia] = tomlkit.dumps(tomllib.loads(host.files[MAIN]))
    host.files[MAIN] = IMPORTS + host.files[MAIN]
    assert host.want("qemu", "clh").foreign == []
    assert {"kata-qemu", "kata-clh"} <= set(host.runtimes(nvidia if version < "2" else DROP_IN))
    host.want()
    assert "kata" not in str(host.files)


def test_a_main_file_that_kubespray_has_rewritten_gets_its_handlers_again():
    host = Host({MAIN: V2})
    host.want("qemu")
    host.files[MAIN] = V2
    assert (host.want("qemu").foreign, sorted(host.runtimes())) == ([], ["kata-qemu", "runc"])
