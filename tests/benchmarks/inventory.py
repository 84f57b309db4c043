"""The inventory, beside k8s_info, a static file and itself."""

import json
import re

from tests.benchmarks.bench import LOCAL
from tests.benchmarks.measuring import Row, in_turns, memory_row, seconds, timed

FAMILIES = ("zone_north_0", "kata_installed", "yurt_converted", "pool_site_0", "network_provisioned", "device_camera")


def rows(bench):
    large, small = bench.project(5000), bench.project(500)
    static = _write_static_twin(large)

    def listed(project, size, *arguments):
        sample = timed(project, "ansible-inventory", "--graph", *arguments)
        assert len(set(re.findall(r"--(node-\d+)", sample.output))) == size
        return sample

    def counted(project, size):
        before = _reads(bench.server(size))
        sample = listed(project, size)
        sample.extra["requests"] = _reads(bench.server(size)) - before
        return sample

    def peer():
        sample = timed(large, "ansible-playbook", "-i", "localhost,", "-e", json.dumps(LOCAL), "peer_read_nodes.yml")
        assert "5000 nodes" in sample.output
        return sample

    ours, theirs, twin, tenth = in_turns(
        bench.runs,
        lambda: counted(large, 5000),
        peer,
        lambda: listed(large, 5000, "-i", static),
        lambda: counted(small, 500),
    )
    work = "Inventory of 5,000 nodes"
    requests = ([sample.extra["requests"] for sample in samples] for samples in (ours, tenth))
    return [
        Row(work, "k8s_info, nodes only", seconds(ours), seconds(theirs), faster=10),
        memory_row("  its memory", ours, 250),
        Row(work, "a static file", seconds(ours), seconds(twin), at_most=1.3),
        Row(work, "500 nodes", seconds(ours), seconds(tenth), at_most=11),
        Row("  its reads", "500 nodes", *requests, "requests"),
    ]


def _write_static_twin(project):
    """As JSON, which Ansible reads faster than YAML."""
    listed = project.inventory("--export")
    assert all(listed[group]["hosts"] for group in FAMILIES)
    groups = {
        name: {"hosts": dict.fromkeys(listed.get(name, {}).get("hosts", []))} for name in listed["all"]["children"]
    }
    twin = {"all": {"vars": LOCAL, "hosts": listed["_meta"]["hostvars"], "children": groups}}
    return project.write("static/hosts.json", json.dumps(twin))


def _reads(server):
    """By the server's own count, without what it reads itself in the background."""
    counters = re.findall(r"^apiserver_request_total\{(.*)\} (\d+)$", server.kubectl("get", "--raw", "/metrics"), re.M)
    return sum(int(count) for labels, count in counters if 'verb="LIST"' in labels or _is_per_node(labels))


def _is_per_node(labels):
    return 'verb="GET"' in labels and re.search(r'resource="(nodes|nodeconfigs|instances)"', labels)
