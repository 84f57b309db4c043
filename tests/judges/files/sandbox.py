"""A throwaway host: a process with mounts and process ids of its own, whose root is a new tmpfs."""

import ctypes
import os
import pickle
import tempfile
import traceback
from pathlib import Path

ROOMY = "size=64g,nr_inodes=1m"
PAGE = 4096
NEW_MOUNTS, NEW_PROCESS_IDS = 0x20000, 0x20000000
READ_ONLY, BIND, RECURSIVE, PRIVATE = 1, 0x1000, 0x4000, 0x40000
DETACH = 2
OPEN_TREE, CLONE_TREE, FROM_HERE = 428, 1, -100
_libc = ctypes.CDLL(None, use_errno=True)


class Died(Exception):
    """A child process ended without an answer. The argument is its exit code, which is negative for a signal."""


def in_child(function):
    """Return what the function returns in a forked process."""
    reader, writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            try:
                answer = (function(), None)
            except BaseException:
                answer = (None, traceback.format_exc())
            with open(writer, "wb") as pipe:
                pickle.dump(answer, pipe)
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as pipe:
        said = pipe.read()
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    if code or not said:
        raise Died(code)
    result, error = pickle.loads(said)
    if error:
        raise RuntimeError(error)
    return result


def in_sandboxes(function, items):
    """Return `function(disks, item)` for each item, each on a new, empty host. It can import nothing there.

    The hosts share one process, since a fork costs as much as a case. Each root lies in the one before, out of sight.
    """

    def visit(root):
        answers = []
        for item in items:
            _enter(root)
            disks = Disks()
            answers.append(function(disks, item))
            disks.close()
            root = tempfile.mkdtemp(dir="/")
        return answers

    def isolate(root):
        _checked(_libc.unshare(NEW_MOUNTS | NEW_PROCESS_IDS))
        _mount("none", "/", flags=RECURSIVE | PRIVATE)
        return in_child(lambda: visit(root))

    with tempfile.TemporaryDirectory(prefix="judge-") as root:
        return in_child(lambda: isolate(root))


def _enter(root):
    _mount("tmpfs", root, "tmpfs", options=f"{ROOMY},mode=755")
    os.chroot(root)
    os.chdir("/")
    os.umask(0o022)
    for folder in ("/proc", "/run", "/var/lib"):
        os.makedirs(folder)
    _mount("proc", "/proc", "proc", READ_ONLY)
    # The real /proc/sys has this machine's settings, which are not for an undo to put back.
    _mount("tmpfs", "/proc/sys", "tmpfs")
    os.makedirs("/proc/sys/kernel/random")
    Path("/proc/sys/kernel/random/boot_id").write_text("one-boot\n")


class Disks:
    """The host's file systems. Each has a handle that shows all of it, also what a mount hides."""

    def __init__(self):
        self.handles, self._ballast = {}, []
        self._remember("/")

    def close(self):
        self.make_room()
        for descriptor in (*self.handles.values(), *self._ballast):
            os.close(descriptor)

    def add_ballast(self, device, size):
        """A file without a name, beside which the free bytes are a small part of the disk."""
        self._ballast.append(os.open(".", os.O_TMPFILE | os.O_WRONLY, dir_fd=self.handles[device]))
        os.posix_fallocate(self._ballast[-1], 0, size)

    def mount_new(self, folder):
        _mount("tmpfs", folder, "tmpfs", options=f"{ROOMY},mode=755")
        self._remember(folder)

    def limit(self, device, free_bytes, free_inodes=1000):
        disk = os.statvfs(self.handles[device])
        size = max(PAGE, (disk.f_blocks - disk.f_bfree) * disk.f_frsize + free_bytes)
        self._resize(device, f"size={size},nr_inodes={disk.f_files - disk.f_ffree + free_inodes}")

    def make_room(self):
        for device in self.handles:
            self._resize(device, ROOMY)

    def _resize(self, device, options):
        """mount(2) takes no handle, so this goes through fspick(2) and fsconfig(2)."""
        pick, configure, empty_path, set_string, reconfigure = 433, 431, 8, 1, 7
        context = _checked(_libc.syscall(pick, self.handles[device], b"", empty_path))
        for option in options.encode().split(b","):
            _checked(_libc.syscall(configure, context, set_string, *option.split(b"="), 0))
        _checked(_libc.syscall(configure, context, reconfigure, None, None, 0))
        os.close(context)

    def _remember(self, folder):
        handle = _checked(_libc.syscall(OPEN_TREE, FROM_HERE, os.fsencode(folder), CLONE_TREE))
        self.handles[os.stat(handle).st_dev] = handle


def bind(source, target):
    _mount(source, target, flags=BIND)


def unmount(path, lazily=False):
    _checked(_libc.umount2(os.fsencode(path), DETACH if lazily else 0))


def _mount(source, target, kind="", flags=0, options=""):
    _checked(_libc.mount(*map(os.fsencode, (source, target, kind)), ctypes.c_ulong(flags), options.encode()))


def _checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
