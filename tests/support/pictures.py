"""A lab node as a plain listing, made without the code under test."""

FILES = "find /etc /var/lib/kubelet/config.yaml /opt /usr/local /usr/bin /usr/lib/systemd"
PICTURE = f"""
{FILES} -printf '%p %y %m %U %G %l\\n' | sort
{FILES} -type f -size -1000 -exec sha256sum {{}} + | sort; cksum /usr/bin/kubelet
dpkg --get-selections; dpkg-query --show; iptables --list-rules | grep -v KUBE; cat /proc/sys/net/core/somaxconn
systemctl list-units --type=service --state=active --plain --no-legend
"""


def picture(lab, node):
    return lab.exec(node, PICTURE).splitlines()
