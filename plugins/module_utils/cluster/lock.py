"""One rollout at a time for each cluster, by a Lease. It also carries stop requests and the list of open changes."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta, timezone

from .. import stored
from ..api.annotations import decode
from ..api.client import Client
from ..api.errors import NotFound
from ..api.resources import LEASES, annotations_of
from ..errors import Failure, Interrupted
from ..schema import Json

NAMESPACE, NAME = "kube-system", "nodesmith-rollout"
STOP = "nodesmith.kube/stop"
CHANGES = "nodesmith.kube/changes"
FORMAT = 1
MOST_OPEN_CHANGES = 20
RENEWALS, LATE_SECONDS = 6, 3  # in one lifetime; and how late one may be
MICRO_TIME = "%Y-%m-%dT%H:%M:%S.%fZ"


def read(client: Client) -> Json:
    return client.find(LEASES, NAME, NAMESPACE) or {"metadata": {"name": NAME}, "spec": {}}


def holder_of(lease: Json) -> str:
    return lease["spec"].get("holderIdentity", "")


def seconds_left(lease: Json, now: datetime) -> float:
    spec = lease["spec"]
    if not (holder_of(lease) and spec.get("renewTime")):
        return 0
    renewed = datetime.strptime(spec["renewTime"], MICRO_TIME).replace(tzinfo=timezone.utc)
    return max(0, (renewed + timedelta(seconds=spec.get("leaseDurationSeconds", 0)) - now).total_seconds())


def is_held(client: Client) -> bool:
    return bool(seconds_left(read(client), client.now()))


def stop_request(lease: Json) -> str | None:
    return annotations_of(lease).get(STOP)


def request_stop(client: Client, reason: str) -> None:
    client.patch(LEASES, NAME, {"metadata": {"annotations": {STOP: reason}}}, NAMESPACE)


def open_changes(lease: Json) -> list[str]:
    """The changes that some nodes have and others still lack, oldest first."""
    return (decode(lease, CHANGES, FORMAT) or {}).get("open", [])


def describe(lease: Json, now: datetime) -> str:
    holder, since = holder_of(lease), lease["spec"].get("acquireTime", "")[:19]
    if not holder:
        return "No rollout holds the lock."
    left = seconds_left(lease, now)
    if not left:
        return f"The lock of {holder}, taken at {since}Z, has expired: that run is dead. The next run takes it."
    return f"The lock is held by {holder} since {since}Z, for {left:.0f} s more unless it is renewed."


class Lock:
    def __init__(self, holder: str, seconds: int) -> None:
        self.holder, self.seconds = holder, seconds

    def acquire(self, client: Client, take_over: bool) -> None:
        def take(lease: Json) -> Json:
            if holder_of(lease) != self.holder and seconds_left(lease, client.now()) and not take_over:
                raise Failure(
                    f"Another rollout is running. {describe(lease, client.now())} Nothing was changed. "
                    "Wait for it, or stop it with nodesmith.kube.stop; if it is dead, set rollout_take_over=true."
                )
            now = client.now().strftime(MICRO_TIME)
            spec = {"holderIdentity": self.holder, "leaseDurationSeconds": self.seconds}
            return {"metadata": {"annotations": {STOP: None}}, "spec": {**spec, "acquireTime": now, "renewTime": now}}

        if not client.find(LEASES, NAME, NAMESPACE):
            client.create_once(LEASES, {"metadata": {"name": NAME}, "spec": {}}, NAMESPACE)
        client.update(LEASES, NAME, take, NAMESPACE)

    def outlast_dead_holder(self, client: Client, say: Callable[[str], None]) -> None:
        """A cancelled job leaves its lock, and whoever has cancelled it starts the next one at once."""
        lease = read(client)
        left, lifetime = seconds_left(lease, client.now()), lease["spec"].get("leaseDurationSeconds", 0)
        if 0 < left <= min(self.seconds, lifetime - lifetime / RENEWALS - LATE_SECONDS):
            say(f"Waiting up to {left:.0f} s: {holder_of(lease)} has stopped renewing its lock.")
            client.wait_for(lambda: read(client)["spec"] != lease["spec"] or not is_held(client), left + 1)

    def check(self, client: Client) -> None:
        self._require(read(client))

    def renew(self, client: Client) -> None:
        self.write(client, {"spec": {"renewTime": client.now().strftime(MICRO_TIME)}})

    def release(self, client: Client) -> None:
        with suppress(Interrupted):
            self.write(client, {"metadata": {"annotations": {STOP: None}}, "spec": {"holderIdentity": None}})

    def mark_change(self, client: Client, change: str, *, is_open: bool) -> None:
        changes = [other for other in open_changes(read(client)) if other != change]
        if is_open:
            changes.append(change)
        record = stored.encode({"open": changes[-MOST_OPEN_CHANGES:]}, FORMAT)
        self.write(client, {"metadata": {"annotations": {CHANGES: record}}})

    def write(self, client: Client, patch: Json) -> None:
        def while_ours(lease: Json) -> Json:
            self._require(lease)
            return patch

        try:
            client.update(LEASES, NAME, while_ours, NAMESPACE)
        except NotFound:
            self.check(client)

    def _require(self, lease: Json) -> None:
        if holder_of(lease) != self.holder:
            raise Interrupted(
                f"This run has lost the lock to {holder_of(lease) or 'nobody: it was removed'}, and stops."
            )
