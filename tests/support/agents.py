"""A stand-in for the assisted installer and HyperShift: it writes their objects and the status."""

from plugins.module_utils.api import crds
from plugins.module_utils.hypershift.agents import AGENTS
from plugins.module_utils.hypershift.node_pools import HOSTED_CLUSTERS, NODE_POOLS
from tests.support.foreign_crds import TEXT, ForeignCrds, fields

ANY = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
AGENT = fields(
    approved={"type": "boolean"},
    role=TEXT,
    hostname=TEXT,
    clusterDeploymentName=fields(name=TEXT, namespace=TEXT),
    ignitionEndpointHTTPHeaders=ANY,
)
SPECS = {AGENTS: {**AGENT, "required": ["approved", "role"]}, NODE_POOLS: ANY, HOSTED_CLUSTERS: ANY}
CRDS = ForeignCrds(
    "agents", {kind: crds.definition(kind, spec, ANY, scope="Namespaced") for kind, spec in SPECS.items()}
)
FREE = {
    "Connected": ("True", "AgentIsConnected"),
    "Validated": ("True", "ValidationsPassing"),
    "Bound": ("False", "Unbound"),
}
BOUND = {"Bound": ("True", "Bound")}
INSTALLED = {"Installed": ("True", "InstallationCompleted")}
NORTH = {"matchLabels": {"site": "north"}}


class Platform:
    def __init__(self, client, addresses=("-oBad", "192.0.2.2/24")):
        """A host may report anything as its addresses."""
        self.client, self.addresses = client, addresses

    def add(self, name, hostname=None, *, approved=True, labels=None, spec=None, mac="", **conditions):
        secret = {"ignitionEndpointHTTPHeaders": {"Authorization": "hunter2"}}
        body = {"approved": approved, "role": "", **secret, **(spec or {})}
        self.client.create(AGENTS, {"metadata": {"name": name, "labels": labels}, "spec": body}, "default")
        interface = {"flags": [], "ipV4Addresses": ["192.0.2.1/24"], "ipV6Addresses": ["fe80::1/64"]}
        interfaces = [
            interface,
            {**interface, "ipV4Addresses": self.addresses, "hasCarrier": True, "macAddress": mac},
        ]
        status = {
            "inventory": {"hostname": hostname or name, "interfaces": interfaces, "cpu": {"count": 4}},
            "debugInfo": {"eventsURL": "https://installer.invalid/events?api_key=hunter2"},
        }
        self.client.patch(AGENTS, name, {"status": status}, "default", subresource="status")
        self.set_conditions(name, **conditions)

    def set_conditions(self, name, **conditions):
        """Those that are not named are a free Agent's."""
        listed = [
            {"type": kind, "status": value, "reason": reason, "message": "said so"}
            for kind, (value, reason) in {**FREE, **conditions}.items()
        ]
        self.client.patch(AGENTS, name, {"status": {"conditions": listed}}, "default", subresource="status")

    def add_silent(self, name):
        self.client.create(AGENTS, {"metadata": {"name": name}, "spec": {"approved": True, "role": ""}}, "default")

    def add_pool(self, name="edge", **spec):
        spec = {"clusterName": "hosted", "replicas": 0, "platform": {"type": "Agent"}, **spec}
        self.client.create(NODE_POOLS, {"metadata": {"name": name}, "spec": spec}, "default")

    def report(self, replicas, generation, *conditions):
        ready = {"type": "Ready", "status": "True", "observedGeneration": generation}
        status = {"replicas": replicas, "conditions": [ready, *conditions]}
        self.client.patch(NODE_POOLS, "edge", {"status": status}, "default", subresource="status")
