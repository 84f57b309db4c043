"""Scratch roots with a package database of their own, in which the real apt and dnf work.

Each command runs in a chroot within a mount namespace of its own, and sees this machine's /usr read-only.
So packages for these roots keep their files in /opt, /etc and /boot. It needs root.
"""

import re
import shutil
import subprocess
import time

from tests.judges.packages.repositories import PLUGINS, DebRepository, RpmRepository

ENTER = 'mount --bind --read-only /usr "$0/usr" && mount --bind /dev "$0/dev" && exec chroot "$0" "$@"'
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin", "LC_ALL": "C", "HOME": "/root", "DEBIAN_FRONTEND": "noninteractive"}


class Root:
    def __init__(self, folder, repository=None):
        """Without a repository, the folder is a root already."""
        self.folder = folder
        if repository:
            for name in ("usr", "dev", "run", "tmp", "root", "boot", "opt", "var/tmp", "var/log", "var/cache"):
                (folder / name).mkdir(parents=True)
            for name in ("bin", "sbin", "lib", "lib64"):
                (folder / name).symlink_to(f"usr/{name}")
            self.write("/etc/passwd", "root:x:0:0::/root:/bin/sh\n")
            self.write("/etc/group", "root:x:0:\n")
            self.write("/etc/machine-id", "0123456789abcdef0123456789abcdef\n")
            self.boot()
            self._set_up(repository)

    def twin(self, name):
        shutil.copytree(self.folder, self.folder.with_name(name), symlinks=True)
        return type(self)(self.folder.with_name(name))

    def boot(self, kernel=""):
        """A stand-in for a boot: what it leaves in /proc and /run."""
        booted = int(time.time()) + 1
        if kernel:  # the time of a boot is in whole seconds, and tells which kernels have come since
            time.sleep(booted + 0.02 - time.time())
        self.write("/proc/stat", f"btime {booted}\n")
        self.write("/proc/sys/kernel/random/boot_id", f"{time.time_ns()}\n")
        self.write("/proc/cmdline", f"BOOT_IMAGE=/boot/vmlinuz-{kernel} ro\n" if kernel else "ro\n")
        for path in self.path("/run").glob("reboot-required*"):
            path.unlink()

    def path(self, name):
        return self.folder / name.lstrip("/")

    def write(self, name, text):
        self.path(name).parent.mkdir(parents=True, exist_ok=True)
        self.path(name).write_text(text)

    def run(self, command):
        entered = ["unshare", "--mount", "--propagation=private", "sh", "-c", ENTER, self.folder, *command]
        done = subprocess.run(
            entered,
            env=ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )
        return done.returncode, done.stdout.decode(errors="replace")

    def must(self, *command):
        code, said = self.run(command)
        assert code == 0, said
        return said


class AptRoot(Root):
    Repository = DebRepository

    def _set_up(self, repository):
        for name in ("lib/dpkg/info", "lib/dpkg/updates", "lib/apt/lists/partial", "cache/apt/archives/partial"):
            self.path(f"/var/{name}").mkdir(parents=True)
        self.path("/var/log/apt").mkdir()
        self.path("/etc/apt/preferences.d").mkdir(parents=True)
        self.write("/etc/os-release", "ID=debian\nVERSION_ID=12\n")
        base = "Package: base\nStatus: install ok installed\nArchitecture: all\nVersion: 1\n"
        self.write("/var/lib/dpkg/status", f"{base}Maintainer: x\nDescription: x\n")
        self.write("/var/lib/dpkg/info/base.list", "/.\n/opt\n/etc\n/boot\n")
        self.write("/etc/dpkg/dpkg.cfg", "force-unsafe-io\n")
        sources = [f"deb [trusted=yes] {repository.url}/{suite} ./\n" for suite in repository.SUITES]
        self.write("/etc/apt/sources.list", "".join(sources))
        # apt ignores phasing where it finds itself in a chroot.
        settings = 'Dir::Bin::ischroot "/bin/false";\nAPT::Sandbox::User "root";\nAcquire::Languages "none";\n'
        self.write("/etc/apt/apt.conf.d/scratch", settings)

    def install(self, *builds):
        """Each is NAME=VERSION."""
        self.must("apt-get", "update")
        self.must("apt-get", "install", "--yes", "--no-install-recommends", "--allow-downgrades", *builds)
        self.must("apt-get", "clean")

    def listing(self):
        """Each package with its version and status, and the automatic marks."""
        shown = self.must("dpkg-query", "--show", "--showformat=${Package}=${Version} ${db:Status-Abbrev}\n")
        automatic = self.must("apt-mark", "showauto").split()
        rows = [line.split() for line in shown.splitlines() if not line.startswith("base=")]
        return {build: f"{status} auto" if build.partition("=")[0] in automatic else status for build, status in rows}


class DnfRoot(Root):
    Repository = RpmRepository

    def _set_up(self, repository):
        self.write("/etc/os-release", "ID=rocky\nID_LIKE=rhel\nVERSION_ID=9.4\n")
        self.write("/etc/rpm/macros", "%_dbpath /var/lib/rpm\n")
        self.write("/etc/dnf/vars/releasever", "9\n")
        self.write("/etc/dnf/dnf.conf", "[main]\nbest=True\ninstallonly_limit=3\npluginpath=/etc/dnf/code\n")
        self.write("/etc/yum.repos.d/test.repo", f"[test]\nname=test\nbaseurl={repository.url}\ngpgcheck=0\n")
        self.write(
            "/etc/dnf/plugins/versionlock.conf", "[main]\nenabled=1\nlocklist=/etc/dnf/plugins/versionlock.list\n"
        )
        self.write("/etc/dnf/plugins/versionlock.list", "")
        self.path("/etc/dnf/code").mkdir()
        self.path("/etc/dnf/code/versionlock.py").symlink_to(f"{PLUGINS}/versionlock.py")

    def install(self, *builds):
        """Each is NAME=VERSION."""
        specs = [f"{build.replace('=', '-')}-1" for build in builds]
        options = ["--setopt=install_weak_deps=False", "--setopt=obsoletes=False"]
        self.must("dnf", "--assumeyes", "--refresh", *options, "install", *specs)

    def listing(self):
        """Each package with its version, and why it is there."""
        shown = "--queryformat=package %{name}=%{evr} %{reason}"
        said = self.must("dnf", "--disablerepo=*", "--noplugins", "repoquery", "--installed", shown)
        rows = re.findall(r"^package (\S+)-1 (\S+)$", said, re.MULTILINE)
        return {build: "ii auto" if "dependency" in reason else "ii" for build, reason in rows}


ROOTS = {"apt": AptRoot, "dnf": DnfRoot}
