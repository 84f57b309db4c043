"""Random clusters: a few uneven nodes, and workloads that each ask for something of them."""

import random
from dataclasses import dataclass, field

from plugins.module_utils.cluster.eviction import HOSTNAME
from plugins.module_utils.cluster.nodes import ZONE_LABEL
from plugins.plugin_utils.rollout.plan.rehearsal.shapes import HARD

KINDS = (
    "plain",
    "requests",
    "selector",
    "node affinity",
    "toleration",
    "pod affinity",
    "anti-affinity",
    "spread",
    "host port",
    "local volume",
    "zonal volume",
)


@dataclass
class Workload:
    name: str
    replicas: int
    spec: dict = field(default_factory=dict)
    container: dict = field(default_factory=dict)
    budget: dict | None = None
    volumes: list = field(default_factory=list)  # for each pod of a StatefulSet: the label of the nodes that reach it


class RandomCluster:
    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        zones, few_pods = "abc"[: chance.randint(2, 3)], chance.random() < 0.15
        self.nodes = [self._node(f"n{at}", zones[at % len(zones)], few_pods) for at in range(chance.randint(3, 7))]
        self.workloads = []
        for number in range(chance.randint(2, 5)):
            self.workloads.append(self._workload(f"w{number}", chance.choice(KINDS)))
        order = chance.sample([node["metadata"]["name"] for node in self.nodes], len(self.nodes))
        size = chance.randint(1, 3)
        self.batches = [order[:1], *(order[at : at + size] for at in range(1, len(order), size))]

    def _node(self, name, zone, few_pods):
        chance = self.chance
        labels = {HOSTNAME: name, ZONE_LABEL: zone, "disk": chance.choice(["ssd", "hdd"]), "rank": name[1:]}
        room = {"cpu": chance.choice(["2", "4", "3500m"]), "memory": chance.choice(["4Gi", "8Gi"])}
        room["pods"] = str(chance.randint(3, 5) if few_pods else 110)
        taints = [{"key": "dedicated", "value": "db", "effect": "NoSchedule"}] * (chance.random() < 0.15)
        status = {"allocatable": room, "capacity": room, "conditions": [{"type": "Ready", "status": "True"}]}
        return {"metadata": {"name": name, "labels": labels}, "spec": {"taints": taints}, "status": status}

    def _workload(self, name, kind):
        chance, own = self.chance, {"labelSelector": {"matchLabels": {"app": name}}}
        made = Workload(name, chance.randint(2, 4))
        requests = {"cpu": chance.choice(["50m", "100m", "250m"]), "memory": chance.choice(["64Mi", "256Mi"])}
        made.container["resources"], key = {"requests": requests}, chance.choice([HOSTNAME, ZONE_LABEL])
        if chance.random() < 0.8:
            relaxed = [{"maxUnavailable": 1}] * 12 + [{"maxUnavailable": "50%"}, {"minAvailable": 1}] * 3
            made.budget = chance.choice([*relaxed, {"minAvailable": "100%"}])
        if kind == "requests":
            requests.update(chance.choice([{"cpu": "1"}, {"cpu": "1500m"}, {"memory": "2Gi"}, {"memory": "3G"}]))
        elif kind == "selector":
            made.spec["nodeSelector"] = {"disk": "ssd"}
        elif kind == "node affinity":
            within = {"key": ZONE_LABEL, "operator": chance.choice(["In", "NotIn"]), "values": ["a"]}
            expression = chance.choice([within, {"key": "rank", "operator": "Lt", "values": ["2"]}])
            made.spec["affinity"] = {
                "nodeAffinity": {HARD: {"nodeSelectorTerms": [{"matchExpressions": [expression]}]}}
            }
        elif kind == "toleration":
            made.spec["tolerations"] = [{"key": "dedicated", "operator": "Exists"}]
        elif kind == "pod affinity":
            other = {"matchLabels": {"app": chance.choice([*self.workloads, made]).name}}
            made.spec["affinity"] = {"podAffinity": {HARD: [{"labelSelector": other, "topologyKey": key}]}}
        elif kind == "anti-affinity":
            made.replicas = min(made.replicas, len({node["metadata"]["labels"][key] for node in self.nodes}))
            made.spec["affinity"] = {"podAntiAffinity": {HARD: [{**own, "topologyKey": key}]}}
        elif kind == "spread":
            spread = {**own, "topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
            spread["nodeTaintsPolicy"] = chance.choice(["Ignore", "Ignore", "Honor"])
            made.spec["topologySpreadConstraints"], made.replicas = [spread], chance.randint(3, 6)
        elif kind == "host port":
            made.replicas = min(made.replicas, len(self.nodes))
            made.container["ports"] = [{"containerPort": 80, "hostPort": 8000 + len(self.workloads)}]
        elif kind.endswith("volume"):
            key = HOSTNAME if kind == "local volume" else ZONE_LABEL
            homes = (self.chance.sample(self.nodes, len(self.nodes)) * 2)[: made.replicas]
            made.volumes = [(key, node["metadata"]["labels"][key]) for node in homes]
        return made
