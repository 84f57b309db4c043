"""A change is on trial until the rollout confirms it. A host that hears nothing more undoes it alone.

Each subject on trial leaves a program made of the very code that changed the host, and a service runs the newest.
"""

from __future__ import annotations

import fcntl
import importlib
import inspect
import io
import json
import os
import struct
import subprocess
import sys
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

from .. import stored
from ..errors import Failure
from ..schema import Json
from .machine import DiskFull, Machine, run_here
from .systemd import Unit, daemon_reload

FORMAT = 1
HOME = "/var/lib/nodesmith/trial"
RECORD, ALIVE, UNDONE = f"{HOME}/trial.json", f"{HOME}/alive", f"{HOME}/undone"
GIVEN_UP = f"{HOME}/given-up"  # from the moment at which the undoing begins
LOCK = "/run/nodesmith-trial.lock"
SERVICE = "nodesmith-trial.service"
UNITS = "/etc/systemd/system"
UNIT = f"{UNITS}/{SERVICE}"
WANTED_BY = ("sysinit.target", "emergency.target")
PACKAGE_LOCKS = ("/var/lib/dpkg/lock-frontend", "/var/lib/dpkg/lock", "/var/lib/rpm/.rpm.lock")
EXTEND = f"test ! -d {HOME} || touch {ALIVE}; test ! -e {GIVEN_UP} || echo {GIVEN_UP}"
UNDO_COMMAND_SECONDS, MOST_MESSAGE = 3600, 1500
_PACKAGE = __name__.rsplit(".", 2)[0]
_UNIT = """\
# Written by nodesmith.kube, for as long as a change is on trial.
[Unit]
Description=Undo the change of a rollout that does not confirm it
ConditionPathExists={record}
StartLimitIntervalSec=0
# It must also run if the boot hangs, or ends in emergency mode.
DefaultDependencies=no
IgnoreOnIsolate=yes
RequiresMountsFor={home}
After=systemd-remount-fs.service
Conflicts=shutdown.target
Before=shutdown.target

[Service]
ExecStart={python} -E {program}
Restart=on-failure
RestartSec=5
"""


def arm(machine: Machine, name: str, subject_class: type, seconds: int) -> None:
    """Start the service that undoes the subject `name` after `seconds` of silence. Call it before the first write."""
    machine.make_folder(HOME, 0o700)
    machine.write(_program(name), _packed(subject_class), 0o600)
    subjects = list(_read(machine).get("subjects", ()))
    if name not in subjects:
        subjects.append(name)
    machine.write(RECORD, stored.encode({"seconds": seconds, "subjects": subjects}, FORMAT), 0o600)
    machine.remove(UNDONE)
    machine.remove(GIVEN_UP)
    machine.write(UNIT, _UNIT.format(home=HOME, record=RECORD, python=sys.executable, program=_program(name)))
    # `systemctl enable` would make the same links, but it reloads systemd, which can take seconds.
    for target in WANTED_BY:
        machine.link(f"{UNITS}/{target}.wants/{SERVICE}", UNIT)
    service = Unit(machine, SERVICE)
    if service.show("LoadState", "NeedDaemonReload") != {"LoadState": "loaded", "NeedDaemonReload": "no"}:
        daemon_reload(machine)
    service.restart()


def undone(machine: Machine) -> str:
    """What the host has undone alone, if it has. A reboot or a full disk may have kept it from saying more."""
    return machine.text(UNDONE) or ("It has begun to undo its change." if machine.path(GIVEN_UP).exists() else "")


def disarm(machine: Machine) -> str:
    """Returns what the host has undone alone."""
    said = undone(machine)
    machine.remove(RECORD)  # that is enough, and works on a full disk
    if machine.path(UNIT).exists():
        service = Unit(machine, SERVICE)
        service.stop()
        for link in machine.path(UNITS).glob(f"*.wants/{SERVICE}"):
            machine.remove(f"{UNITS}/{link.parent.name}/{SERVICE}")
            machine.remove_if_empty(f"{UNITS}/{link.parent.name}")
        machine.remove(UNIT)
        # systemd forgets a stopped unit by itself, unless it has been reloaded since the unit was linked.
        if "loaded" in service.values("LoadState"):
            daemon_reload(machine)
    machine.remove(HOME)
    return said


@contextmanager
def held(machine: Machine) -> Iterator[None]:
    """Around each step of a rollout. It waits for an undoing, keeps one from starting, and is a sign of life."""
    with machine.locked(LOCK) if machine.path(HOME).exists() else nullcontext():
        try:
            yield
        finally:
            with suppress(OSError):
                machine.path(ALIVE).touch()


def main(module: str, class_name: str) -> None:
    """Only an undo loads the subject, so that the watch takes little from the host's change."""
    machine = Machine()
    if sys.argv[1:] == ["undo"]:
        subject_class = getattr(importlib.import_module(module), class_name)
        # An undo may have hundreds of packages to install.
        subject = subject_class(Machine(partial(run_here, seconds=UNDO_COMMAND_SECONDS)))
        subject.name = Path(sys.argv[0]).stem
        try:
            answer = subject.undo_alone()
        except Failure as failure:
            raise SystemExit(str(failure)) from None
        sys.stdout.write(json.dumps({key: answer.get(key) for key in ("notes", "reboot", "goes_on")}))
    else:
        watch(machine)


def watch(machine: Machine) -> None:
    """The clock may be set, and stands still while the power is off. So the time starts anew at each boot."""
    heard, since = _last_heard(machine), time.monotonic()
    while machine.path(RECORD).exists():
        time.sleep(1)
        with machine.locked(LOCK):
            record, latest = _read(machine), _last_heard(machine)
            if latest != heard:
                heard, since = latest, time.monotonic()
            elif record and time.monotonic() - since > record["seconds"] and not _installs_packages(machine):
                _give_up(machine, record)
                return


def _give_up(machine: Machine, record: Json) -> None:
    if os.statvfs(machine.path("/etc")).f_flag & os.ST_RDONLY:  # a bad line for / in fstab leaves it so
        machine.run(["mount", "--options-mode=ignore", "--options=remount,rw", "/"])
    with suppress(OSError):
        machine.path(GIVEN_UP).touch()
    answers = [_undo(machine, name) for name in reversed(record["subjects"])]
    sentences = [machine.text(UNDONE) or f"Nothing was heard for {record['seconds']} s."]
    sentences += [note for answer in answers for note in answer["notes"] if note not in sentences[0]]
    with suppress(DiskFull):
        machine.write(UNDONE, " ".join(sentences), 0o600)
    sys.stderr.write(" ".join(sentences) + "\n")  # into the host's log, for whoever has been working on it
    if not any(answer.get("goes_on") for answer in answers):
        machine.remove(RECORD)
    if any(answer.get("reboot") for answer in answers):
        machine.must(["systemctl", "reboot"])


def _undo(machine: Machine, name: str) -> Json:
    done = subprocess.run(
        [sys.executable, "-E", machine.path(_program(name)), "undo"], capture_output=True, text=True, check=False
    )
    if done.returncode:
        return {"notes": [f"Undoing {name} failed: {done.stderr.strip()[-MOST_MESSAGE:]}"]}
    answer = json.loads(done.stdout or "{}")  # the program may be an earlier release's, which says nothing
    return {**answer, "notes": [f"The change of {name} was undone.", *(answer.get("notes") or ())]}


def _read(machine: Machine) -> Json:
    content = machine.read(RECORD)
    return stored.parse(content, FORMAT, RECORD, f"Remove {HOME}.") if content else {}


def _last_heard(machine: Machine) -> int:
    return machine.path(ALIVE).stat().st_mtime_ns if machine.path(ALIVE).exists() else 0


def _installs_packages(machine: Machine) -> bool:
    """It only asks: to take such a lock, even for a moment, could make a package manager give up."""
    for name in PACKAGE_LOCKS:
        with suppress(OSError), machine.path(name).open("rb") as file:
            holder = fcntl.fcntl(file, fcntl.F_GETLK, struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0))
            if struct.unpack_from("h", holder)[0] != fcntl.F_UNLCK:
                return True
    return False


def _program(name: str) -> str:
    return f"{HOME}/{name}.pyz"


def _packed(kind: type) -> bytes:
    """Of all that this process has loaded from the collection."""
    home = kind.__module__.replace(_PACKAGE, "nodesmith")
    files = {"__main__.py": f"from nodesmith.host import trial\ntrial.main({home!r}, {kind.__name__!r})\n"}
    for name, module in list(sys.modules.items()):
        if f"{name}.".startswith(f"{_PACKAGE}."):
            path = name.replace(_PACKAGE, "nodesmith").replace(".", "/")
            files.update(
                {f"{path}/__init__.py": ""}
                if hasattr(module, "__path__")
                else {f"{path}.py": inspect.getsource(module)}
            )
    return zipped(files)


def zipped(files: dict[str, str]) -> bytes:
    """The same files give the same bytes."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as content:
        for name, text in files.items():
            content.writestr(zipfile.ZipInfo(name), text)
    return archive.getvalue()
