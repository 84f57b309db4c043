#!/bin/sh
set -eu

ln -sf /dev/null /dev/kmsg

# systemd-nspawn mounts cgroup v1 controllers read-only. Their roots are this node's own cgroups.
for controller in $(findmnt --noheadings --list --types cgroup --output TARGET); do
    mount -o remount,bind,rw "$controller"
done

# kubelet insists on these values. The real settings belong to the host, so show it files instead.
mkdir -p /run/lab
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    path=${setting%=*}
    [ -e "/proc/sys/$path" ] || continue
    echo "${setting#*=}" >"/run/lab/${path##*/}"
    mount --bind "/run/lab/${path##*/}" "/proc/sys/$path"
done
