"""An Agent is a host that runs OpenShift's discovery image and waits to be installed."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterator, Sequence

from ..api.client import Client
from ..api.labels import Selector
from ..api.resources import Resource, condition_of, labels_of, name_of
from ..schema import Json
from ..text import one_line

AGENTS = Resource("agent-install.openshift.io", "v1beta1", "agents", "Agent", custom=True)
CLAIM_LABEL = "agentMachineRef"
STATES = ("unapproved", "unavailable", "available", "claimed", "installed", "needs_reboot")
UNAPPROVED, UNAVAILABLE, AVAILABLE, CLAIMED, INSTALLED, NEEDS_REBOOT = STATES


def read(client: Client, namespace: str = "", label_selector: str = "") -> list[Json]:
    return client.list(AGENTS, namespace, label_selector=label_selector, keep=summary)


def summary(agent: Json) -> Json:
    """Named fields only: the object also has Ignition settings and signed URLs."""
    spec, hardware = agent.get("spec") or {}, (agent.get("status") or {}).get("inventory") or {}
    binding, interfaces = spec.get("clusterDeploymentName") or {}, hardware.get("interfaces") or []
    return {
        "name": name_of(agent),
        "namespace": agent["metadata"]["namespace"],
        "hostname": spec.get("hostname") or hardware.get("hostname") or None,
        "status": state_of(agent),
        "approved": bool(spec.get("approved")),
        "labels": labels_of(agent),
        "cluster_deployment": "/".join(filter(None, [binding.get("namespace"), binding.get("name")])) or None,
        "addresses": _addresses(interfaces),
        "mac_addresses": [one["macAddress"].lower() for one in interfaces if one.get("macAddress")],
        "hardware": {
            key: hardware[key] for key in ("cpu", "memory", "disks", "gpus", "systemVendor") if key in hardware
        },
        "reasons": list(_obstacles(agent)),
    }


def state_of(agent: Json) -> str:
    bound = condition_of(agent, "Bound")
    if _needs_reboot(agent):
        return NEEDS_REBOOT
    if bound.get("reason") == "Unbinding":  # its other conditions are still those of the cluster that it leaves
        return UNAVAILABLE
    if condition_of(agent, "Installed").get("status") == "True":
        return INSTALLED
    if _claim(agent):
        return CLAIMED
    if not agent.get("spec", {}).get("approved"):
        return UNAPPROVED
    return UNAVAILABLE if any(_obstacles(agent)) else AVAILABLE


def judged(agent: Json, selector: Selector) -> Json:
    """The summary, with whether a pool with this selector can claim the Agent, and every reason why not."""
    mismatches = list(selector.objections(agent["labels"]))
    reasons = [*mismatches, *agent["reasons"]]
    return {**agent, "matches": not mismatches, "claimable": not reasons, "reasons": reasons}


def title(agent: Json) -> str:
    return agent["hostname"] or agent["name"]


def _claim(agent: Json) -> str:
    bound, binding = condition_of(agent, "Bound"), agent.get("spec", {}).get("clusterDeploymentName") or {}
    if CLAIM_LABEL in labels_of(agent):
        return f"the AgentMachine {labels_of(agent)[CLAIM_LABEL]} has claimed it"
    if binding.get("name") or bound.get("status") == "True" or bound.get("reason") == "Binding":
        return f"it is bound to {binding.get('name') or 'a cluster'}"
    return ""


def _needs_reboot(agent: Json) -> bool:
    state = (agent.get("status") or {}).get("debugInfo", {}).get("state")
    reason = condition_of(agent, "Bound").get("reason")
    return state == "unbinding-pending-user-action" or reason == "UnbindingPendingUserAction"


def _obstacles(agent: Json) -> Iterator[str]:
    """Why no pool can have it, whatever the selector."""
    if claim := _claim(agent):
        yield claim
        return
    if _needs_reboot(agent):
        yield "it was released, and must boot the discovery image again"
        return
    if not agent.get("spec", {}).get("approved"):
        yield "it is not approved"
    for kind, wanted in (("Connected", "True"), ("Validated", "True"), ("Bound", "False")):
        condition = condition_of(agent, kind)
        if not condition:
            yield f"it has no {kind} condition yet"
        elif condition["status"] != wanted or (kind == "Bound" and condition.get("reason") == "Unbinding"):
            said = ": ".join(filter(None, [condition.get("reason"), condition.get("message")]))
            yield one_line(f"{kind} is {condition['status']} ({said or 'no reason is given'})")


def _addresses(interfaces: Sequence[Json]) -> list[str]:
    """Those of interfaces with a carrier, IPv4 first. Nothing in an Agent says which is the primary one."""
    found = []
    for family in ("ipV4Addresses", "ipV6Addresses"):
        for text in (text for one in interfaces if one.get("hasCarrier") for text in one.get(family) or []):
            try:
                address = ipaddress.ip_interface(text).ip
            except ValueError:  # the host's own word, which must not become an argument of ssh
                continue
            if not (address.is_link_local or address.is_loopback):
                found.append(str(address))
    return found
