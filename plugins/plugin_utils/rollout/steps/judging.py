"""Put a check to changed nodes. The waiting, the time-out and the wording are the same for every check."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from copy import copy

from ....module_utils.api import watches
from ....module_utils.cluster.checks import FAIL, PASS, WAIT, Check, Verdict, View
from ....module_utils.errors import listing
from ....module_utils.schema import Json
from ....module_utils.waiting import Reminder

NUDGE_AFTER_SECONDS = 30


def await_check(
    view: View,
    check: Check,
    baselines: Mapping[str, Json],
    soaking: float = 0,
    say: Callable[[str], None] = lambda text: None,
) -> dict[str, str]:
    """Wait until no node of `baselines` waits any more. Returns why, for those that did not pass.

    `soaking` is the time that is left of the soak, which passes between the check's beginning and its first verdict.
    """
    client, seconds = view.client, check.seconds(baselines.values(), bool(soaking)) if baselines else 0
    if not seconds:
        return {}
    check = copy(check)
    verdicts = dict.fromkeys(baselines, Verdict(WAIT))

    def settled(changed: Collection[str]) -> bool:
        now = view.anew([name for name in changed if verdicts[name].state != FAIL])
        verdicts.update({name: check.judge(now, name, baselines[name]) for name in now.names})
        if waiting := [name for name, verdict in verdicts.items() if verdict.state == WAIT]:
            reminder.waiting(lambda: f"{listing(waiting, 3)} ({check.name}): {verdicts[waiting[0]].reason}")
        return not waiting

    def wait(seconds: float) -> object:
        if check.watches:
            return watches.follow(client, baselines, check.watches, settled, seconds)
        return client.wait_for(lambda: settled(baselines), seconds)

    lag = check.begin(view.anew(baselines))
    client.wait_for(lambda: False, max(soaking, min(lag, seconds)))
    reminder = Reminder(say, seconds)
    unaided = min(NUDGE_AFTER_SECONDS, seconds / 3)
    if not wait(unaided):
        for name, verdict in verdicts.items():
            if verdict.state == WAIT and (done := check.nudge(client, name)):
                view.warn(done)
        wait(seconds - unaided)
    check.end(view.anew(baselines))
    late = {WAIT: f" within {seconds:g} s", FAIL: ""}
    return {
        name: f"{check.unmet}{late[one.state]}: {one.reason}" for name, one in verdicts.items() if one.state != PASS
    }
