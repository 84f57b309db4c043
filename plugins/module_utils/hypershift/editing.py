"""Find Agents, and approve, name and label them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..api.client import Client, in_parallel
from ..api.module import Task
from ..api.objects import merge_patch
from ..errors import Failure, listing
from ..schema import Json
from . import agents, host_names
from .agents import AGENTS, CLAIM_LABEL, CLAIMED, INSTALLED

SEARCH_ARGUMENTS: Json = {
    "name": {"type": "list", "elements": "str"},
    "namespace": {"type": "str", "default": ""},
    "label_selector": {"type": "str"},
}


@dataclass(frozen=True)
class Edit:
    approved: bool | None
    hostname: str | None
    labels: Mapping[str, str | None]

    def check(self) -> None:
        if self.hostname is not None and not host_names.is_valid(self.hostname):
            raise Failure(f"The hostname {self.hostname!r} must have {host_names.RULE}.")
        if CLAIM_LABEL in self.labels:
            raise Failure(f"The label {CLAIM_LABEL} is the provider's claim. Scale the NodePool instead.")

    def patch(self, agent: Json) -> Json:
        """From the Agent's summary. One write, so that no pool claims it between its approval and its labels."""
        spec = {key: value for key, value in self._spec().items() if value != agent[key]}
        if spec and spec != {"approved": True} and agent["status"] in (CLAIMED, INSTALLED):
            raise Failure(
                f"The Agent {agents.title(agent)} is {agent['status']}, so it can be neither renamed nor unapproved. "
                "Scale its NodePool down first."
            )
        labels = {key: value for key, value in self.labels.items() if value != agent["labels"].get(key)}
        return {"spec": spec, "metadata": {"labels": labels}} if spec or labels else {}

    def view(self, agent: Json) -> Json:
        labels = {key: agent["labels"].get(key) for key in self.labels}
        return {**{key: agent[key] for key in self._spec()}, **({"labels": labels} if labels else {})}

    def _spec(self) -> Json:
        given = {"approved": self.approved, "hostname": self.hostname}
        return {key: value for key, value in given.items() if value is not None}


def find(client: Client, names: Sequence[str], namespace: str) -> list[Json]:
    """Find Agents by name, host name or MAC address. Each of `names` must lead to exactly one."""
    if namespace and len(names) == 1:
        agent = client.find(AGENTS, names[0], namespace)
        if agent:
            return [agents.summary(agent)]
    index: dict[str, list[Json]] = {}
    for agent in agents.read(client, namespace):
        for key in {_key(name) for name in (agent["name"], agent["hostname"], *agent["mac_addresses"]) if name}:
            index.setdefault(key, []).append(agent)
    if missing := [name for name in names if _key(name) not in index]:
        raise Failure(
            f"No Agent in {namespace or 'any namespace'} has the name, host name or MAC address {listing(missing)}. "
            "agent_info lists them. Put a MAC address in quotes, or YAML may read it as a number."
        )
    found = {}
    for name in names:
        first, *others = matches = index[_key(name)]
        if others:
            raise Failure(f"{name} fits the Agents {listing(map(_full_name, matches))}. Give the name and namespace.")
        found[_full_name(first)] = first
    return list(found.values())


def apply(task: Task, chosen: Sequence[Json], edit: Edit) -> Json:
    differing = [agent for agent in chosen if edit.patch(agent)]
    if edit.hostname is not None:
        _check_unique(task.client, chosen, edit.hostname)

    def write(agent: Json) -> Json:
        name, namespace = agent["name"], agent["namespace"]
        if task.check_mode:
            return merge_patch(task.client.get(AGENTS, name, namespace), edit.patch(agent))
        return task.client.update(AGENTS, name, lambda current: edit.patch(agents.summary(current)), namespace)

    after = {_full_name(agent): agent for agent in map(agents.summary, in_parallel(write, differing))}
    return {
        "changed": bool(differing),
        "agents": [after.get(_full_name(agent), agent) for agent in chosen],
        "diff": {
            "before": {_full_name(agent): edit.view(agent) for agent in differing},
            "after": {name: edit.view(agent) for name, agent in after.items()},
        },
    }


def _check_unique(client: Client, chosen: Sequence[Json], hostname: str) -> None:
    if len(chosen) > 1:
        raise Failure(f"{len(chosen)} Agents would get the hostname {hostname}. Name them one at a time.")
    for agent in (agent for agent in chosen if agent["hostname"] != hostname):
        if others := [other for other in agents.read(client, agent["namespace"]) if other["hostname"] == hostname]:
            raise Failure(f"The Agent {_full_name(others[0])} has the hostname {hostname} already. Choose another.")


def _key(name: str) -> str:
    name = name.strip().lower()
    return name.replace("-", ":") if re.fullmatch(r"[0-9a-f]{2}(-[0-9a-f]{2}){5}", name) else name


def _full_name(agent: Json) -> str:
    return f"{agent['namespace']}/{agent['name']}"
