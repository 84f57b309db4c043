"""Openings in a running firewalld, as rich rules.

A role knows its own rules by their priority, so nothing is stored. A positive priority comes after the administrator's
rules that deny. Each change is made both now and permanently: a reload would drop the runtime rules of others.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from ipaddress import ip_network

from ..text import grouped
from .machine import Machine
from .systemd import Unit

LINK_LOCAL = "fe80::/10"
_SCOPES: tuple[list[str], ...] = ([], ["--permanent"])  # the options for the running and for the saved config


@dataclass(frozen=True)
class Opening:
    zone: str
    source: str  # an address or a prefix
    port: int | str  # or a range, as 1-9
    protocol: str

    def rule(self, priority: int) -> str:
        """Return the rich rule, spelt as firewalld prints it."""
        return (
            f'rule priority="{priority}" family="ipv{ip_network(self.source).version}" source address="{self.source}" '
            f'port port="{self.port}" protocol="{self.protocol}" accept'
        )


class Firewalld:
    def __init__(self, machine: Machine, priority: int) -> None:
        self._machine = machine
        self._priority = priority
        self.running = Unit(machine, "firewalld.service").active

    def zone_of(self, interface: str) -> str:
        return self._binding(interface) or self.default_zone()

    def default_zone(self) -> str:
        return self._command("--get-default-zone").strip()

    def zones_in_use(self) -> set[str]:
        lines = self._command("--get-active-zones").splitlines()
        # A zone's name begins its line, and its details are indented.
        active = {line.split()[0] for line in lines if line[:1].strip()}
        return {self.default_zone(), *active}

    def steps(self, wanted: Collection[Opening]) -> list[list[str]]:
        """Return the arguments of the firewall-cmd calls that leave this role with these openings and no others."""
        rules = {(opening.zone, opening.rule(self._priority)) for opening in wanted}
        if not self.running:
            return []
        steps = []
        for scope in _SCOPES:
            present = self._own_rules(self._command(*scope, "--list-all-zones"))
            for verb, differing in (("add", rules - present), ("remove", present - rules)):
                by_zone = grouped((zone, f"--{verb}-rich-rule={rule}") for zone, rule in sorted(differing))
                for zone, options in by_zone.items():
                    steps.append([*scope, f"--zone={zone}", *options])
        return steps

    def binding_steps(self, interface: str, *, bound: bool) -> list[list[str]]:
        """Return the arguments of the calls that put an interface into the default zone, or take it out.

        A binding to another zone is the administrator's, and stays.
        """
        if not self.running:
            return []
        steps = []
        for scope in _SCOPES:
            zone = self._binding(interface, *scope)
            if bound and not zone:
                steps.append([*scope, f"--add-interface={interface}"])
            elif not bound and zone == self.default_zone():
                steps.append([*scope, f"--remove-interface={interface}"])
        return steps

    def take(self, steps: list[list[str]]) -> None:
        for step in steps:
            self._command(*step)

    def _binding(self, interface: str, *scope: str) -> str:
        code, zone = self._machine.run(["firewall-cmd", *scope, f"--get-zone-of-interface={interface}"])
        return "" if code else zone.strip()

    def _own_rules(self, listing: str) -> set[tuple[str, str]]:
        """Return the zone and the text of each rule that has this role's priority."""
        found = set()
        zone = ""
        for line in listing.splitlines():
            if line[:1].strip():
                zone = line.split()[0]
            elif line.strip().startswith(f'rule priority="{self._priority}" '):
                found.add((zone, line.strip()))
        return found

    def _command(self, *arguments: str) -> str:
        return self._machine.must(["firewall-cmd", *arguments], "See `journalctl -u firewalld`.")
