"""The undo of the kernel's settings, on the real /proc/sys/net."""

import random
import resource
import shutil

import pytest

from plugins.module_utils.errors import Failure
from plugins.module_utils.host.state.sysctls import Sysctls

SWITCHES = ["ipv4/ip_forward", "ipv4/conf/all/accept_redirects"] + [
    f"{family}/conf/{interface}/{name}"
    for family, name in [
        ("ipv4", "forwarding"),
        ("ipv4", "rp_filter"),
        ("ipv6", "forwarding"),
        ("ipv6", "disable_ipv6"),
    ]
    for interface in ("all", "default", "one", "two.5")
]


def write(values):
    return "\n".join(f"echo {value} > /proc/sys/net/{name}" for name, value in values.items())


def picture(node):
    return node.shell("cd /proc/sys/net; grep -rs '' ipv4/conf ipv6/conf ipv4/ip_* core/somaxconn | sort")


def record(node, script):
    sysctls = Sysctls(node.machine)
    before = sysctls.read()
    node.shell(script)
    return sysctls.compare(before, sysctls.read())


@pytest.mark.parametrize("seed", range(15))
def test_settings_that_set_each_other_go_back(node, seed):
    chance = random.Random(seed)

    def some_writes():
        return write({name: chance.randint(0, 1) for name in chance.sample(SWITCHES, 8)})

    node.shell(f"ip link add one type veth peer name two.5\n{some_writes()}")
    before = picture(node)
    altered = record(node, some_writes())
    for _try in range(2):
        assert Sysctls(node.machine).put_back(altered) == []
        assert picture(node) == before
    assert Sysctls(node.machine).left(altered) == []


def test_a_setting_that_needs_another_first_and_an_empty_one_go_back(node):
    before = picture(node)
    wider = {"ipv4/ip_unprivileged_port_start": 80, "ipv4/ip_local_port_range": "100 200"}
    altered = record(node, write({**wider, "ipv4/ip_local_reserved_ports": "1,5-9"}))
    assert Sysctls(node.machine).put_back(altered) == []
    assert picture(node) == before
    altered = record(node, write({"ipv4/ip_local_port_range": "50000 60000", "ipv4/ip_unprivileged_port_start": 40000}))
    assert Sysctls(node.machine).put_back(altered) == []
    assert picture(node) == before


def test_a_third_value_stays_and_is_named(node):
    altered = record(node, write({"core/somaxconn": 99, "ipv4/ip_default_ttl": 9}))
    node.shell(write({"core/somaxconn": 77}))
    assert Sysctls(node.machine).put_back(altered) == []
    assert Sysctls(node.machine).left(altered) == [
        "Someone has set the sysctl net.core.somaxconn since, which stays as it is."
    ]
    assert node.shell("cd /proc/sys/net; cat core/somaxconn ipv4/ip_default_ttl") == "77\n64\n"


def test_a_value_that_the_kernel_refuses_is_named(node):
    altered = record(node, write({"ipv4/ip_local_port_range": "50000 60000"}))
    node.shell(write({"ipv4/ip_unprivileged_port_start": 40000}))
    assert Sysctls(node.machine).put_back(altered) == [
        "The sysctl net.ipv4.ip_local_port_range is not as before: Invalid argument. It was '32768 60999'."
    ]


def test_interfaces_come_and_go(node):
    node.shell(f"{write({'ipv4/ip_forward': 1})}; ip link add old type veth peer name older")
    altered = record(node, write({"ipv4/ip_forward": 0}) + "; ip link add new type veth peer name newer")
    node.shell("ip link delete old")
    assert Sysctls(node.machine).put_back(altered) == Sysctls(node.machine).left(altered) == []
    assert node.shell("cat /proc/sys/net/ipv4/conf/new/forwarding") == "1\n"


def test_settings_that_cannot_be_read_stop_the_change(node):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with pytest.raises(Failure, match=r"cannot be read: .*Too many open files"):
        resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
        try:
            Sysctls(node.machine).read()
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    node.machine.path("/proc/sys/net").unlink()
    shutil.rmtree(node.machine.path("/proc"))
    with pytest.raises(Failure, match=r"cannot be read: .*/proc/sys: No such file"):
        Sysctls(node.machine).read()
