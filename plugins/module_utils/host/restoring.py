"""Put a host back as a change's record has it, in an order in which each part can work, and say what is left."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress

from ..errors import Failure, listing
from ..schema import Json
from ..text import grouped
from .change_record import ChangeRecord
from .files import judging
from .files.judging import Left
from .files.recording import Recorder
from .files.undoing import FileUndo
from .machine import DiskFull, Machine
from .state.aspect import Altered, Aspect
from .state.firewall import Firewall
from .state.sysctls import Sysctls
from .state.units import Units
from .state.versions import Versions
from .systemd import daemon_reload

CNI_FOLDER, RUNTIMES = "/etc/cni/net.d", ("containerd.service", "crio.service")
NOT_ROLLED_BACK = Left("the role's rollback.yml has not done so", False)


class Incomplete(Failure):
    """An undo has done all that it can, and the host is not as it was."""

    def __init__(self, message: str, outcome: Json) -> None:
        super().__init__(message)
        self.left, self.set_aside = outcome["left"], outcome["set_aside"]


def aspects_of(machine: Machine) -> dict[str, Aspect]:
    kinds = {"units": Units, "sysctls": Sysctls, "firewall": Firewall, "packages": Versions}
    return {name: kind(machine) for name, kind in kinds.items()}


class Restoration:
    def __init__(self, recorder: Recorder, record: ChangeRecord, downloads: str = "") -> None:
        """`downloads` is a folder with old packages. On a full disk, the latest reading is in `recorder` alone."""
        self._machine, self._recorder, self._record = recorder.machine, recorder, record
        self._files = FileUndo(recorder, record.files, record.name)
        self._versions = Versions(self._machine, downloads)
        self._notes: list[str] = []
        self.problems: list[str] = []

    def put_back(self, *, with_units: bool, is_repeated: bool) -> None:
        """One part that fails must not keep the others from going back. It `is_repeated` after the undo's reboot."""
        record, files, units = self._record, self._files, Units(self._machine)
        self._attempt(lambda: units.stop_new(self._altered("units")))
        files.unmount()
        files.decide(is_repeated)
        with suppress(DiskFull):
            record.save(self._recorder)
        with suppress(Failure):  # the packages may need the network; what fails now is tried again below
            self._put_firewall_back()
        self._put_files_and_packages_back()
        self._attempt(self._refresh_derived_files)
        self._attempt(self._put_sysctls_back)
        self._attempt(self._put_firewall_back)
        if with_units:
            self._attempt(self._revive_units)

    def read_again(self) -> Json:
        """The outcome. Whatever keeps the host from being as it was is added to `problems`."""
        left = self._files.second_reading()
        self._record.files.theirs = None
        self.problems += _sentences({path: why for path, why in left.items() if why.fails})
        return self._outcome(left)

    def compare(self) -> Json:
        """In place of `put_back`, after the role's own rollback.yml. What that leaves is its author's decision."""
        left = self._files.second_reading()
        for name, title in (("packages", "package"), ("sysctls", "sysctl"), ("firewall", "firewall's")):
            with suppress(Failure):
                now = aspects_of(self._machine)[name].read()
                if differing := [key for key, (old, _new) in self._altered(name).items() if now.get(key) != old]:
                    self._notes.append(f"Not as before: the {title} {listing(differing)}.")
        self._attempt(self._newly_unsound)
        return self._outcome({path: NOT_ROLLED_BACK if why.fails else why for path, why in left.items()})

    def look_back(self) -> Json:
        """The outcome of an undo that has ended with no room to note it, or of one that a person has closed."""
        if not self._record.is_sealed:
            self._recorder.seal(self._record.files)
        return self._outcome({path: why._replace(fails=False) for path, why in self._files.second_reading().items()})

    def _outcome(self, left: Mapping[str, Left]) -> Json:
        aside, notes = self._files.aside, _sentences({path: why for path, why in left.items() if not why.fails})
        notes += self._notes
        is_whole = not notes
        if folders := aside.folders():
            names = aside.names()
            telling = [name for name in names if not judging.is_cache(name)] or names
            notes.append(f"What the undo has removed or overwritten is in {listing(folders)}: {listing(telling)}.")
        reasons = {path: why.reason for path, why in left.items()}
        return {"notes": notes, "is_whole": is_whole, "left": reasons, "set_aside": folders}

    def _altered(self, name: str) -> Altered:
        """An aspect that the change has made unreadable may be readable again once the files are back."""
        record, aspect = self._record, aspects_of(self._machine)[name]
        if name == "units" and record.rebooted:  # all of them have started anew, and will again
            return {}
        if name not in record.after:
            record.after[name] = aspect.read()
        return aspect.compare(record.before[name], record.after[name])

    def _attempt(self, step: Callable[[], list[str]]) -> None:
        self.problems += _problems_of(step)

    def _put_files_and_packages_back(self) -> None:
        files, problems = self._files, list[str]()

        def packaged() -> set[str]:
            """The files of the packages that are still to go back."""
            with suppress(Failure):
                now = self._versions.read()
                pending = {name: pair for name, pair in self._altered("packages").items() if now.get(name) != pair[0]}
                return self._versions.intact_files(pending) if pending else set()
            return set()

        def put_packages_back() -> list[str]:
            if not (altered := self._altered("packages")):
                return []
            files.prepare_for_packages(packaged())
            try:
                return self._versions.put_back(altered)
            finally:
                files.include_side_effects()

        # dpkg must still find a package's user. But if that fails, the change may have broken the sources.
        if _problems_of(put_packages_back):
            files.put_back(packaged())
            problems = _problems_of(put_packages_back)
        files.put_back(packaged() if problems else ())
        self.problems += problems

    def _refresh_derived_files(self) -> list[str]:
        """A role that edits GRUB's settings has its menu written anew, which is in /boot and so was not copied."""
        if self._files.has_restored("/etc/ld.so.conf") and not self._record.files.before:
            self._machine.run(["ldconfig"])  # an earlier release has not recorded its cache
        if self._files.has_restored("/etc/default/grub") and "/boot/grub/grub.cfg" in self._record.files.altered:
            self._machine.must(["update-grub"])
        return []

    def _put_sysctls_back(self) -> list[str]:
        sysctls, altered = Sysctls(self._machine), self._altered("sysctls")
        problems = sysctls.put_back(altered)
        self._notes += sysctls.left(altered)
        return problems

    def _put_firewall_back(self) -> list[str]:
        firewall, altered = Firewall(self._machine), self._altered("firewall")
        if not altered:
            return []
        now = firewall.read()
        if any(now.get(key) != before for key, (before, _after) in altered.items()):
            with suppress(OSError):  # rules that keep everyone out must go, even on a full disk
                self._files.aside.keep_text("firewall-rules", firewall.dump())
        return firewall.put_back(altered)

    def _revive_units(self) -> list[str]:
        record = self._record
        daemon_reload(self._machine)
        # A runtime's watch on the CNI's folder has ended if that folder was deleted.
        deaf = RUNTIMES if CNI_FOLDER in record.files.altered else ()
        return Units(self._machine).revive(self._altered("units"), list(record.before["units"]), record.reloaded, deaf)

    def _newly_unsound(self) -> list[str]:
        unsound = [name for name in self._versions.unsound() if name in self._altered("packages")]
        return [f"The package {listing(unsound)} is not wholly installed."] if unsound else []


def told(record: ChangeRecord, outcome: Json) -> Json:
    """An undo's outcome, with what the role's tasks are known to have changed beyond the record."""
    files = record.files
    outside = [path for path in files.written if not (files.scope.covers(path) or path in files.altered)]
    notes = _sentences(dict.fromkeys(outside, judging.OUTSIDE))
    if record.unrecorded:
        notes.append(f"The undo can neither see nor take back what these tasks did: {listing(record.unrecorded)}.")
    return {
        **outcome,
        "notes": [*notes, *outcome["notes"]],
        "is_whole": outcome["is_whole"] and not notes,
        "left": {**dict.fromkeys(outside, judging.OUTSIDE.reason), **outcome["left"]},
    }


def _problems_of(step: Callable[[], list[str]]) -> list[str]:
    try:
        return step()
    except Failure as failure:
        return [str(failure)]


def _sentences(left: Mapping[str, Left]) -> list[str]:
    """A new folder that stays for the sake of what it holds goes without saying."""
    telling = {path: why for path, why in left.items() if why != judging.HOLDS_MORE}
    by_reason = grouped((why.reason, path) for path, why in telling.items() if why.fails or not judging.is_cache(path))
    return [f"Not put back, since {reason}: {listing(paths)}." for reason, paths in by_reason.items()]
