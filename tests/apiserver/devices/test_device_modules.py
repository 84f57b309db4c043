"""The device modules, on our CRDs and on Akri's. tests/e2e/devices/test_devices.py has the real kubelet."""

import json

import pytest
import yaml

from plugins.module_utils.api.client import Client
from plugins.module_utils.api.connection import Connection
from plugins.module_utils.api.module import Task
from plugins.module_utils.cluster.checks import View
from plugins.module_utils.devices import slots
from plugins.module_utils.devices.check import Devices, read_supplies
from plugins.module_utils.devices.configurations import SOURCES
from plugins.module_utils.devices.instances import CONFIGURATIONS, INSTANCES
from plugins.module_utils.errors import Failure
from plugins.modules import device_slot_repair
from plugins.plugin_utils.rollout.plan.settings import Settings
from plugins.plugin_utils.rollout.steps.judging import await_check
from tests.support.akri import AKRI_CRDS, AgentStandIn, add_agent_pod
from tests.support.cluster import needs_kubernetes

CAMERA = "camera-aaaaaa"
RULE = 'KERNEL=="video[0-9]*"'


def udev(*rules, **more):
    return {"discoveryHandler": {"name": "udev", "discoveryDetails": {"udevRules": list(rules)}}, **more}


def onvif(*properties):
    return {"discoveryHandler": {"name": "onvif", "discoveryProperties": list(properties)}}


def test_without_akri_there_are_no_devices(cluster, client, call):
    cluster.add_node("a")
    assert (call("device_config_info")["instances"], call("node_info")["nodes"][0]["devices"]) == ([], [])
    assert not call("device_node_release")["changed"]
    assert not call("device_config", name="camera", state="absent")["changed"]
    assert read_supplies(View(client, ())) is None
    with pytest.raises(Failure, match=r"no CRD configurations\.akri\.sh"):
        call("device_config", name="camera", spec=udev(RULE))


@pytest.fixture(scope="class", params=AKRI_CRDS.sources)
def installed(request, server):
    with AKRI_CRDS.installed(Client(Connection(kubeconfig=str(server.kubeconfig))), request.param):
        yield


@pytest.fixture
def akri(installed, client, cluster, monkeypatch):
    monkeypatch.setattr(slots, "NOTICE_SECONDS", 0)
    cluster.add_nodes("ab")
    agents = AgentStandIn(client)
    yield agents
    agents.clear()


def stored(client):
    return client.find(CONFIGURATIONS, "camera", "default")


def repair(client, *answers, check_mode=False, **arguments):
    """A stand-in for the kubelet gives one answer a look: the device ids in use, or a function that is called then."""
    looks = iter(answers)

    def kubelet(_module, _arguments):
        answer = next(looks)
        used = (answer() if callable(answer) else answer) or ()
        return {
            "allocations": [
                {"pod": "default/user", "resource": "akri.sh/" + it.rpartition("-")[0], "device_id": it} for it in used
            ]
        }

    defaults = {name: spec.get("default") for name, spec in device_slot_repair.MODULE.argument_spec.items()}
    params = {**defaults, "node": "a", "grace_period": 1, **arguments}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(client, "wait_for", lambda *_arguments, **_options: None)
        return device_slot_repair.run(Task(params, client, check_mode, on_host=kubelet))


class TestWithAkri:
    def test_a_configuration_is_created_edited_and_deleted(self, akri, client, call):
        spec = udev(RULE, capacity="2")
        assert call("device_config", check_mode=True, name="camera", spec=spec)["changed"]
        assert stored(client) is None
        assert [call("device_config", name="camera", spec=spec)["changed"] for _run in range(2)] == [True, False]
        handler = stored(client)["spec"]["discoveryHandler"]
        assert yaml.safe_load(handler["discoveryDetails"]) == {"udevRules": [RULE]}
        as_text = {"discoveryHandler": {"discoveryDetails": f"# cameras\r\nudevRules:\r\n  - '{RULE}'\r\n"}}
        assert not call("device_config", name="camera", spec=as_text)["changed"]
        edit = call("device_config", name="camera", spec={"brokerProperties": {"FPS": 30}}, recreate=True)
        assert (edit["recreated"], edit["diff"]["after"]["spec"]["brokerProperties"]) == (False, {"FPS": "30"})
        assert [call("device_config", name="camera", state="absent")["changed"] for _run in range(2)] == [True, False]

    def test_what_akri_would_fail_on_is_refused(self, akri, client, call):
        needs_kubernetes(25, "to refuse an unknown field")
        call("device_config", name="twin", namespace="kube-public", spec=udev(RULE))
        for name, spec, cause in [
            ("camera", udev(RULE, 'ACTION=="add"'), r"default/camera.*udevRules\[1\].*does not support ACTION"),
            ("camera", udev(), "udevRules is empty"),
            ("camera", {"discoveryHandler": {"name": "udev"}}, "required field udevRules"),
            ("camera", {"discoveryHandler": {"name": "udev", "discoveryDetails": "a: [b"}}, "is not YAML"),
            ("camera", {}, "required field discoveryHandler"),
            ("camera", udev(RULE, capacity=0), "at least 1"),
            ("camera", udev(RULE, capacty=2), "unknown field"),
            ("camera", udev(RULE, brokerSpec={"brokerPodSpec": {"a": 1}, "brokerJobSpec": {"a": 1}}), "one of"),
            ("camera", onvif({"name": "user"}), "exactly one of"),
            ("camera", onvif({"name": "user", "valueFrom": {"secretKeyRef": {"name": "s"}}}), "required field key"),
            ("c" * 57, udev(RULE), "at most 56"),
            ("twin", udev(RULE), "mix it up with kube-public/twin"),
        ]:
            with pytest.raises(Failure, match=cause):
                call("device_config", name=name, spec=spec)
        assert client.list(CONFIGURATIONS, "default") == []

    def test_references_are_checked_where_akri_looks(self, akri, client, call, token):
        def refer(source="secretKeyRef", **reference):
            return onvif({"name": "login", "valueFrom": {source: {"name": "login", "key": "user", **reference}}})

        def write(spec, **arguments):
            return call(
                "device_config", check_mode=True, name="camera", namespace="kube-public", spec=spec, **arguments
            )

        client.create(SOURCES["Secret"], {"metadata": {"name": "login"}, "data": {"user": "eA=="}}, "kube-public")
        client.create(SOURCES["ConfigMap"], {"metadata": {"name": "login"}, "binaryData": {"user": "eA=="}}, "default")
        try:
            assert (
                write(refer(namespace="kube-public"))["warnings"] == write(refer("configMapKeyRef"))["warnings"] == []
            )
            with pytest.raises(Failure, match=r"Secret default/login, which does not exist\. Akri looks in default"):
                write(refer())
            with pytest.raises(Failure, match=r"has no key name \(it has: user\)"):
                write(refer(namespace="kube-public", key="name"))
            assert "leave the property out" in write(refer(optional=True))["warnings"][0]
            assert write(refer(), check_references=False)["changed"]
            narrow = token("get,list,create", "configurations.akri.sh")
            assert "not checked" in write(refer(), api_key=narrow)["warnings"][0]
        finally:
            client.delete(SOURCES["Secret"], "login", "kube-public")
            client.delete(SOURCES["ConfigMap"], "login", "default")

    def test_no_result_shows_a_secret(self, akri, call):
        broker = {"brokerPodSpec": {"containers": [{"env": [{"name": "API_TOKEN", "value": "hunter2"}]}]}}
        properties = {"PASSWORD": "hunter2", "URL": "rtsp://admin:p@hunter2@camera/1"}
        spec = {**onvif({"name": "login", "value": "hunter2"}), "brokerProperties": properties, "brokerSpec": broker}
        akri.serve(CAMERA, "a", brokerProperties=properties)
        results = [call("device_config", name="camera", spec=spec), call("device_config_info"), call("node_info")]
        assert "hunter2" not in json.dumps(results)
        assert results[0]["configuration"]["spec"]["brokerProperties"]["URL"] == "rtsp://<hidden>@camera/1"

    def test_an_ignored_edit_needs_recreate_and_an_interrupted_one_loses_nothing(self, akri, client, call):
        needs_kubernetes(25, "to refuse an unknown field")
        call("device_config", name="camera", spec=udev(RULE, brokerProperties={"FPS": "30"}))
        first = client.patch(CONFIGURATIONS, "camera", {"metadata": {"labels": {"team": "x"}}}, "default")
        akri.add_finalizer(CONFIGURATIONS, "camera", "a")
        for edit, field in ((udev('KERNEL=="null"'), "discoveryHandler"), ({"capacity": 3}, "capacity")):
            with pytest.raises(Failure, match=f"another {field}, which Akri's running agents ignore. Set recreate"):
                call("device_config", name="camera", spec=edit)
        again = {"name": "camera", "spec": {"capacity": 3}, "recreate": True, "wait_timeout": 0}
        assert call("device_config", check_mode=True, **again)["recreated"]
        with pytest.raises(Failure, match="unknown field"):
            call("device_config", **{**again, "spec": {"capacity": 3, "typo": 1}})
        assert "deletionTimestamp" not in stored(client)["metadata"]

        with pytest.raises(Failure, match="still held by the finalizers a after 0 s"):
            call("device_config", **again)
        akri.apply(CONFIGURATIONS, "camera", "a-fin")  # the agent lets go, between two runs
        assert [call("device_config", **again)["changed"] for _run in range(2)] == [True, False]
        second = stored(client)
        assert second["spec"] == {**first["spec"], "capacity": 3}
        assert (second["metadata"]["labels"], second["metadata"].get("finalizers")) == ({"team": "x"}, None)
        assert second["metadata"]["uid"] != first["metadata"]["uid"]

    def test_a_dead_nodes_finalizer_stops_a_recreation_before_the_deletion(self, akri, client, call):
        call("device_config", name="camera", spec=udev(RULE))
        akri.discover(CAMERA, ["gone"])
        akri.add_finalizer(INSTANCES, CAMERA, "gone")
        with pytest.raises(Failure, match=r"gone \(gone\). Nothing was changed"):
            call("device_config", name="camera", spec={"capacity": 2}, recreate=True)
        assert "deletionTimestamp" not in stored(client)["metadata"]
        assert call("device_config", name="camera", spec={"capacity": 2}, recreate=True, remove_finalizers=True)[
            "changed"
        ]
        assert not client.get(INSTANCES, CAMERA, "default")["metadata"].get("finalizers")

    @pytest.mark.parametrize("module", ["device_config", "device_node_release"])
    def test_a_dead_nodes_finalizer_on_a_deleted_configuration_is_reported_and_removable(
        self, akri, client, call, module
    ):
        call("device_config", name="camera", spec=udev(RULE))
        akri.add_finalizer(CONFIGURATIONS, "camera", "gone")
        with pytest.raises(Failure, match=r"finalizer of gone \(gone\). Set remove_finalizers"):
            call("device_config", name="camera", state="absent", wait=True)
        assert "waits for the finalizers gone (the node is gone)" in call("device_config_info")["problems"][0]
        reported = call("device_node_release")
        assert (reported["changed"], reported["finalizers"][0]["node"]) == (False, "gone")
        assert "Configuration default/camera by gone" in reported["warnings"][0]

        request = {
            "remove_finalizers": True,
            **({"name": "camera", "state": "absent"} if module == "device_config" else {}),
        }
        assert call(module, check_mode=True, **request)["changed"]
        assert stored(client)
        assert call(module, **request)["changed"]
        assert stored(client) is None

    def test_only_dead_nodes_are_released(self, akri, cluster, client, call):
        cluster.add_node("off", ready=False)
        akri.serve(CAMERA, ["a", "off"], 3)
        akri.discover(CAMERA, ["gone"], 3, shared=True)
        for index, node in enumerate(["a", "off", "gone"]):
            akri.claim(CAMERA, node, {index: f"C:camera-0:{node}" if index == 2 else node})
            akri.add_finalizer(INSTANCES, CAMERA, node)
        akri.apply(INSTANCES, CAMERA, "other", {"finalizers": ["backup"]})
        before = client.get(INSTANCES, CAMERA, "default")
        assert call("device_node_release", check_mode=True, remove_finalizers=True)["changed"]
        with pytest.raises(Failure, match="dead_nodes has a, which is Ready"):
            call("device_node_release", dead_nodes="off, a")
        assert client.get(INSTANCES, CAMERA, "default") == before

        assert [call("device_node_release", remove_finalizers=True)["changed"] for _run in range(2)] == [True, False]
        assert akri.usage(CAMERA) == {f"{CAMERA}-0": "a", f"{CAMERA}-1": "off"}
        (warning,) = call("device_node_release", dead_nodes=["off", "typo"], remove_finalizers=True)["warnings"]
        assert "dead_nodes has typo, which holds nothing" in warning
        after = client.get(INSTANCES, CAMERA, "default")
        assert (after["spec"]["nodes"], after["spec"]["deviceUsage"]) == (["a"], {f"{CAMERA}-0": "a"})
        assert after["metadata"]["finalizers"] == ["a", "backup"]

    def test_the_agents_next_apply_does_not_conflict_with_a_repair(self, akri, client, call):
        akri.serve(CAMERA, "ab", 2)
        akri.claim(CAMERA, "a", {0: "a", 1: "a"})
        client.patch(INSTANCES, CAMERA, {"spec": {"deviceUsage": {f"{CAMERA}-1": ""}}}, "default")  # Akri's controller
        assert [akri.claim(CAMERA, "b", {slot: "b"}) for slot in (0, 1)] == [409, 409]
        assert call("device_node_release")["blanks"] == [{"instance": f"default/{CAMERA}", "slot": f"{CAMERA}-1"}]
        assert akri.claim(CAMERA, "b", {1: "b"}) == 200
        assert repair(client, [], [])["freed"] == [
            {"instance": f"default/{CAMERA}", "slot": f"{CAMERA}-0", "node": "a"}
        ]
        assert akri.claim(CAMERA, "b", {0: "b", 1: "b"}) == 200

    def test_a_slot_is_freed_only_if_unused_at_both_looks_and_unchanged(self, akri, cluster, client):
        akri.serve(CAMERA, "ab", 6)
        akri.claim(CAMERA, "a", {0: "a", 1: "a", 2: "a", 3: "a", 4: "C:camera-0:a"})
        akri.claim(CAMERA, "b", {5: "b"})
        add_agent_pod(cluster, "b")
        before = akri.usage(CAMERA)
        assert len(repair(client, [], [], check_mode=True, restart_agents=True)["freed"]) == 5
        assert (akri.usage(CAMERA), cluster.pod_names()) == (before, {"akri-agent-b"})

        def second_look():
            client.patch(INSTANCES, CAMERA, {"spec": {"deviceUsage": {f"{CAMERA}-2": "b"}}}, "default")
            return [f"{CAMERA}-1", "camera-0"]

        result = repair(client, [f"{CAMERA}-0"], second_look, instances=[f"default/{CAMERA}"], restart_agents=True)
        assert [one["slot"] for one in result["freed"]] == [f"{CAMERA}-3"]
        assert {slot[-1] for slot in akri.usage(CAMERA)} == set("01245")
        assert (result["restarted"], cluster.pod_names()) == (["default/akri-agent-b"], set())

    def test_running_agents_get_to_see_a_freed_slot_blank(self, akri, client, monkeypatch):
        akri.serve(CAMERA, "a")
        akri.claim(CAMERA, "a", {0: "a"})
        seen = []
        monkeypatch.setattr(client, "wait_for", lambda *_arguments, **_options: seen.append(akri.usage(CAMERA)))
        slots.free(Task({}, client), slots.claims_of(slots.read_instances(client, None), ["a"]))
        assert (seen, akri.usage(CAMERA)) == ([{f"{CAMERA}-0": ""}], {})

    def test_in_doubt_nothing_is_freed(self, akri, cluster, client):
        akri.serve(CAMERA, "a")
        akri.claim(CAMERA, "a", {0: "a"})

        def silence():
            raise Failure("The kubelet does not answer.")

        with pytest.raises(Failure, match=r"No slot of a was freed\. The kubelet"):
            repair(client, [], silence)
        with pytest.raises(Failure, match="is NotReady"):
            repair(client, lambda: cluster.set_ready("a", False), [])
        cluster.set_ready("a", True)
        init = {"name": "flash", "image": "none", "resources": {"limits": {f"akri.sh/{CAMERA}": 1}}}
        cluster.add_pod("flasher", "a", phase="Pending", spec={"initContainers": [init]})
        assert "default/flasher asks for" in repair(client, [], [])["kept"][0]["reason"]
        assert akri.usage(CAMERA) == {f"{CAMERA}-0": "a"}

    @pytest.mark.parametrize(
        ("init", "freed"), [({"count": 2}, 0), ({"count": 1, "restartPolicy": "Always"}, 0), ({"count": 1}, 1)]
    )
    def test_a_pod_may_hold_more_than_the_kubelet_lists(self, akri, cluster, client, init, freed):
        needs_kubernetes(29, "for sidecar containers")

        def container(name, count, **more):
            return {"name": name, "image": "none", "resources": {"limits": {f"akri.sh/{CAMERA}": count}}, **more}

        akri.serve(CAMERA, "a", 2)
        akri.claim(CAMERA, "a", {0: "a", 1: "a"})
        spec = {"initContainers": [container("first", **init)], "containers": [container("main", 1)]}
        cluster.add_pod("user", "a", phase="Pending", spec=spec)
        assert len(repair(client, [f"{CAMERA}-0"], [f"{CAMERA}-0"])["freed"]) == freed

    def test_the_repair_takes_a_static_host_for_the_node_of_its_name(self, akri, project):
        akri.serve(CAMERA, "a")
        akri.claim(CAMERA, "a", {0: "a"})
        static = project.write("hosts.ini", "a ansible_connection=local ansible_become=false\n")
        options = {"devices_hosts": "a", "devices_kubelet_socket": project.folder / "none.sock"}
        project.playbook("nodesmith.kube.devices_repair", "-i", static, **options).failed("No slot of a was freed")

    def test_the_overview_the_groups_and_the_rollouts_view(self, akri, client, call):
        call("device_config", name="camera", spec=udev(RULE))
        akri.serve(CAMERA, "ab")
        akri.claim(CAMERA, "a", {0: "a"})
        akri.offer("b", CAMERA, 1, allocatable=0)  # busy, not broken
        akri.serve("serial.usb-bbbbbb", "b", 1000)
        info = call("device_config_info", name="camera")
        (instance,) = info["instances"]
        assert (instance["free"], instance["allocatable"], info["problems"]) == (0, {"a": 1, "b": 0}, [])
        assert info["nodes"]["a"] == {
            "ready": True,
            "allocatable": {f"akri.sh/{CAMERA}": 1},
            "holds": [f"default/{CAMERA}"],
        }
        assert info["udev"] == {"camera": {"udevRules": [RULE]}}
        node = call("node_info", name="b")["nodes"][0]
        assert {"device_camera", "device_serial_usb"} < set(node["groups"])
        assert [(it["instance"], it["shared"]) for it in node["devices"]] == [
            (CAMERA, True),
            ("serial.usb-bbbbbb", False),
        ]
        assert [supply.working for supply in read_supplies(View(client, "ab")).values()] == [{"a", "b"}, {"b"}]
        akri.offer("b", CAMERA, 0)
        assert read_supplies(View(client, "ab"))[f"default/{CAMERA}"].working == {"a"}
        assert "is not offered on b" in call("device_config_info")["problems"][0]

    def test_a_rollout_does_not_trust_the_status_from_before_a_kubelets_restart(self, akri, client, monkeypatch):
        akri.serve(CAMERA, "a")

        def wait_for(check, _seconds):
            """The new kubelet's status arrives during the first wait."""
            outcome = check()
            akri.offer("a", CAMERA, 0)
            return outcome

        monkeypatch.setattr(client, "wait_for", wait_for)
        before = {"a": {"working": [f"default/{CAMERA}"]}}
        assert "did not return" in await_check(View(client, ["a"]), Devices(Settings().effective()), before)["a"]

    def test_a_drain_frees_the_slots_of_evicted_pods_or_warns(self, akri, cluster, client, server, token):
        akri.serve(CAMERA, "ab", 2)
        akri.serve("camera-kept", "ab")
        akri.claim(CAMERA, "a", {0: "a"})
        akri.claim(CAMERA, "b", {1: "b"})
        akri.claim("camera-kept", "a", {0: "a"})
        user = {"name": "main", "image": "none", "resources": {"limits": {"akri.sh/camera-kept": 1}}}
        cluster.add_pod("stays", "a", owner="DaemonSet", spec={"containers": [user]})
        reader = Client(Connection(kubeconfig=str(server.kubeconfig), api_key=token("get,list", "pods,instances")))
        warnings, check = [], Devices(Settings().effective())
        check.drained(View(reader, ["a"], warn=lambda text, about: warnings.append(text)))
        assert "rbac/grants/devices.yml" in warnings[0]
        check.drained(View(client, ["a"]))
        assert (akri.usage(CAMERA), akri.usage("camera-kept")) == ({f"{CAMERA}-1": "b"}, {"camera-kept-0": "a"})

    def test_missing_and_stale_instances(self, akri, client, call):
        call("device_config", name="camera", spec=udev(RULE))
        broken = {"discoveryHandler": {"name": "udev", "discoveryDetails": "udevRules: ['NAME==\"x\"']"}}
        client.create(CONFIGURATIONS, {"metadata": {"name": "broken"}, "spec": broken}, "default")
        for instance, node in [
            (CAMERA, "a"),
            ("camera-1", "a"),
            ("camera-2", "b"),
            ("camera-3", "gone"),
            ("old-4", "a"),
        ]:
            akri.discover(instance, [node])
        devices = [{"instance": CAMERA}, {"instance": "camera-new"}]
        discoveries = [{"node": "a", "configurations": ["camera"], "devices": devices}, {"unreachable": True}]
        info = call("device_config_info", discoveries=discoveries)
        assert (info["missing"], info["unchecked"]) == ([{"node": "a", "instance": "camera-new"}], ["b"])
        assert {one["instance"]: one["reason"] for one in info["stale"]} == {
            "default/camera-1": "a has no such device",
            "default/camera-3": "the Node gone is gone",
            "default/old-4": "its Configuration is gone",
        }
        assert "default/broken is invalid" in info["problems"][0]

        akri.discover("camera-5", ["gone", "b"])
        akri.add_finalizer(INSTANCES, "camera-1", "a")
        stale = ["default/camera-1", "default/camera-3", "default/old-4"]
        for check_mode in (True, False):
            pruned = call("device_instance_prune", discoveries=discoveries, check_mode=check_mode)
            assert [one["instance"] for one in pruned["removed"]] == stale
        assert [one["name"] for one in call("device_config_info")["instances"]] == ["camera-2", "camera-5", CAMERA]
