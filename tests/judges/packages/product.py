"""The product on a scratch root: the steps that the role patch takes, in its order, without Ansible."""

import json

from plugins.module_utils.host.machine import Machine
from plugins.module_utils.patching import plan
from plugins.module_utils.patching.cluster import Fixed, Round
from plugins.module_utils.patching.host import Patching
from plugins.module_utils.patching.settings import Settings

REAL = ("env", "cp", "apt", "apt-get", "apt-cache", "apt-mark", "dpkg", "dpkg-query", "dnf", "rpm")


def new_round(**settings):
    return Round(Settings(**settings), Fixed())


def next_run(earlier):
    """Of the same rollout."""
    return Round(earlier.settings, earlier.fixed, closed=set(earlier.fixed.systems))


class Host:
    def __init__(self, root, stand_ins=None):
        """`stand_ins` answers for the programs that a scratch root cannot have. It has no units and no firewall."""
        self.root, self.machine = root, Machine(self._run, root.folder)
        self._stand_ins = {"systemctl": lambda _command: (0, ""), **(stand_ins or {})}

    def _run(self, command):
        if command[0] in self._stand_ins:
            return self._stand_ins[command[0]](command)
        return self.root.run(command) if command[0] in REAL else (127, f"No such file or directory: '{command[0]}'")

    def ask(self, step, subject=Patching, **work):
        return json.loads(json.dumps(subject(self.machine).take(step, **json.loads(json.dumps(work)))))

    def inspect(self, shared):
        offered, chosen = plan.choose(self.ask, shared.fix, shared.settings)
        fixed = shared.fix(offered["system"], chosen["transaction"]["versions"])
        self.system = offered["system"]
        self.found = plan.change(offered, chosen, fixed, shared.settings, shared.fixed.rebooting.get(self.system, ()))
        self.change = {"hash": self.found["hash"], "change": "a-change"}
        return self.found

    def stage(self, **scope):
        return self.ask("stage", transaction=self.found["work"]["transaction"], **scope)

    def apply(self, may_disrupt=True, **scope):
        return self.ask("activate", change=self.change, may_disrupt=may_disrupt, **self.found["work"], **scope)

    def install(self, shared=None, **settings):
        """Up to the reboot, if there is one. The node is drained as the plan says."""
        found = self.inspect(shared or new_round(**settings))
        assert (found["needed"], found["hold"]) == (True, "")
        self.stage()
        return self.apply(may_disrupt=found["drain"])

    def patch(self, shared=None, **settings):
        """Up to the verification, for updates that need no reboot."""
        found = self.inspect(shared or new_round(**settings))
        assert not found["hold"], found["hold"]
        if found["needed"]:
            self.stage()
            assert not self.apply()["reboot"]
            self.ask("verify")
        return found

    def commit(self):
        self.ask("commit", change=self.change)

    def undo(self):
        return self.ask("undo", change=self.change)
