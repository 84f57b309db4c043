"""The quorum check, on three real etcd members."""

import socket
from contextlib import ExitStack

from lab.cache import kubernetes_programs
from lab.process import spawn
from plugins.module_utils.cluster.checks import View
from plugins.module_utils.host import etcd
from plugins.module_utils.host.machine import Machine
from plugins.plugin_utils.rollout.checks.etcd import Etcd
from tests.support.etcd import arguments, write_credentials
from tests.support.watching import eventually


def test_a_member_may_go_only_while_the_others_have_a_quorum(server, tmp_path):
    machine, check, warnings = Machine(root=tmp_path), Etcd({}), []

    def view(name, host=machine):
        hosts = {name: {"etcd": etcd.look(host, clients[name])}}
        return View(None, [name], hosts=hosts, warn=lambda text, about="": warnings.append(text))

    def reserved():
        holder = stack.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return holder.getsockname()[1]

    with ExitStack() as stack:
        peers, clients = (
            {name: f"{scheme}://127.0.0.1:{reserved()}" for name in "abc"} for scheme in ("http", "https")
        )
        write_credentials([tmp_path], [])
        members = {}
        for name in "abc":
            flags = arguments(name, peers, clients[name], tmp_path / name, tmp_path)
            members[name] = stack.enter_context(
                spawn(kubernetes_programs() / "etcd", *flags, log=tmp_path / f"{name}.log")
            )
            stack.callback(members[name].kill)
        eventually(lambda: view("a").hosts["a"]["etcd"] == {"own": "a", "voters": dict.fromkeys("abc", "")})
        before = check.baseline(view("c"), "c")
        assert (check.admit(view("a"), "a").reason, before) == ("", {"healthy": True})
        assert check.unknown(view("a").hosts["a"]) == ""
        without_certificate = view("a", Machine(root=tmp_path / "bare")).hosts["a"]
        assert "etcd's quorum cannot be read: a member runs there" in check.unknown(without_certificate)

        members["c"].kill()
        members["c"].wait()
        # If it was the leader, reads fail until the others have elected a new one.
        eventually(lambda: [name for name, why in etcd.look(machine, clients["a"])["voters"].items() if why] == ["c"])
        assert "would lose its quorum without this member. Bring back c (" in check.admit(view("a"), "a").reason
        assert check.admit(view("c"), "c").reason == "", "the one that is down may be repaired"
        assert check.judge(view("c"), "c", before).reason == "it does not listen."
