import pytest

from plugins.module_utils import stored
from plugins.module_utils.cluster import journal
from plugins.module_utils.kata import kataconfig, records, states
from plugins.module_utils.kata.records import Target
from plugins.module_utils.kata.releases import Shim
from plugins.module_utils.kata.settings import parse

TARGET = Target("3.21.0", ["qemu"])
OPERATED = {"metadata": {"name": "x", "finalizers": [kataconfig.OPERATOR_FINALIZER]}}


def node(version="", phase="", after="", labels=None, component="kata", name="n"):
    annotations = {}
    if version:
        annotations[records.INSTALLED] = stored.encode({"version": version, "shims": ["qemu"]}, 1)
    if phase:
        entry = journal.Entry(component, "hash", version or "absent", after)
        annotations[journal.ANNOTATION] = journal.Journal("change", "run", phase, (entry,), message="why").encode()
    return {"metadata": {"name": name, "annotations": annotations, "labels": labels}}


@pytest.mark.parametrize(
    ("given", "wanted", "state"),
    [
        (node(), False, "not_installed"),
        (node(), None, "not_installed"),
        (node(), True, "waiting_to_install"),
        (node("3.20.0", "done", "3.20.0"), True, "waiting_to_install"),
        (node("", "drain", "3.21.0"), True, "installing"),
        (node("3.21.0", "soak", "3.21.0"), True, "installing"),
        (node("3.21.0", "done", "3.21.0"), True, "installed"),
        (node("3.20.0"), None, "installed"),
        (node("3.21.0", "apply", "x", component="frr"), True, "installed"),
        (node("", "drain_failed", "3.21.0"), True, "failed_to_install"),
        (node("3.20.0", "rolled_back", "3.21.0"), True, "failed_to_install"),
        (node("3.21.0", "failed", "3.21.0"), True, "failed_to_install"),
        (node("3.21.0", "rolled_back", "4.1.0"), True, "installed"),
        (node("", "rolled_back", "3.21.0"), False, "not_installed"),
        (node("3.21.0"), False, "waiting_to_uninstall"),
        (node("3.21.0", "apply", "absent"), False, "uninstalling"),
        (node("3.21.0", "rolled_back", "absent"), False, "failed_to_uninstall"),
        (node("3.21.0", "rolled_back", "absent"), True, "installed"),
        (node("", "done", "absent"), False, "not_installed"),
        (node(labels={records.RUNTIME_LABEL: "true"}), None, "unknown"),
    ],
)
def test_the_state_of_a_node(given, wanted, state):
    assert states.node_state(given, wanted, TARGET) == state


def test_a_damaged_record_makes_only_its_node_unknown():
    damaged = {"metadata": {"name": "bad", "annotations": {records.INSTALLED: "{"}}}
    assert states.cluster_states(None, [node(), damaged]) == {"n": "not_installed", "bad": "unknown"}


@pytest.mark.parametrize(("state", "field"), kataconfig.LISTS.items())
def test_the_operators_lists_are_believed(state, field):
    assert states.cluster_states({**OPERATED, "status": {"kataNodes": {field: ["n"]}}}, [node()]) == {"n": state}


@pytest.mark.parametrize(
    ("labels", "lists", "state"),
    [
        ({}, {}, "not_installed"),
        ({states.POOL_LABEL: ""}, {}, "unknown"),
        ({}, {"installed": ["n"], "uninstalling": ["n"]}, "unknown"),
        ({states.DAEMON_SET_LABEL: "installing"}, {"waitingToInstall": ["n"]}, "installing"),
        ({states.DAEMON_SET_LABEL: "waiting_to_uninstall"}, {}, "waiting_to_uninstall"),
        ({states.DAEMON_SET_LABEL: "uninstalled"}, {"uninstalling": ["n"]}, "not_installed"),
        ({states.DAEMON_SET_LABEL: "waiting_for_reboot"}, {"installing": ["n"]}, "installing"),
        ({states.DAEMON_SET_LABEL: "waiting_for_reboot"}, {}, "unknown"),
    ],
)
def test_the_operators_labels(labels, lists, state):
    assert states.cluster_states({**OPERATED, "status": {"kataNodes": lists}}, [node(labels=labels)]) == {"n": state}


def test_the_operator_ignores_the_selector_where_all_workers_are_masters():
    both = node(labels={"node-role.kubernetes.io/master": "", "node-role.kubernetes.io/worker": ""})
    config = {**OPERATED, "spec": {"kataConfigPoolSelector": {"matchLabels": {"no": "node"}}}}
    assert states.expected(config, [both]) == {"n"}


@pytest.mark.parametrize(
    ("given", "progress", "reason"),
    [
        (node(), "True", "Installing"),
        (node("3.20.0"), "True", "Updating"),
        (node("3.21.0", labels={"node-role.kubernetes.io/master": ""}), "True", "Uninstalling"),
        (node("", "rolled_back", "3.21.0"), "True", "Failed"),
        (node("3.21.0"), "False", ""),
    ],
)
def test_the_condition(given, progress, reason):
    old = {"type": "InProgress", "status": "True", "lastTransitionTime": "then"}
    config = {
        "metadata": {"name": "x", "annotations": {records.TARGET: TARGET.encode()}},
        "status": {"conditions": [old]},
    }
    (condition,) = states.status(config, [given], [], "now")["conditions"]
    assert (condition["status"], condition["reason"]) == (progress, reason)
    assert condition["lastTransitionTime"] == ("then" if progress == "True" else "now")


@pytest.mark.parametrize(
    ("handlers", "reported", "state"),
    [
        (["", "runc", "kata-qemu"], "2027", "installed"),
        ([], "2027", "installed"),
        (["", "runc"], "2027", "waiting_to_install"),
        (["", "runc"], "", "installed"),
    ],
)
def test_a_handler_that_another_tool_has_removed(handlers, reported, state):
    ready = {"type": "Ready", "lastHeartbeatTime": reported}
    status = {"runtimeHandlers": [{"name": name} for name in handlers], "conditions": [ready]}
    assert states.node_state({**node("3.21.0", "done", "3.21.0"), "status": status}, True, TARGET) == state


@pytest.mark.parametrize("typed", ["cloud-hypervisor", "clh-runtime-rs"])
@pytest.mark.parametrize(("version", "name"), [("3.29.0", "cloud-hypervisor"), ("3.30.0", "clh-runtime-rs")])
def test_the_rust_shim_for_cloud_hypervisor_has_its_releases_name(typed, version, name):
    settings = parse({"version": version, "shims": [typed], "overrides": {typed: {"snapshotter": "own"}}})
    assert records.choose_target(settings, Target()).shims == [name]
    assert Shim(name).config.endswith(f"runtime-rs/runtimes/{name}/configuration-{name}.toml")
    assert settings.override(Shim(name), "snapshotter") == "own"
