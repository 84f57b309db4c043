"""The manual's code blocks. After `<!-- needs: ... -->` one is not run, and after `<!-- fails -->` it must fail."""

import re
from dataclasses import dataclass

import yaml

from tests.support.commands import ROOT

README, TUTORIAL = ROOT / "README.md", ROOT / "docs/tutorial.md"
PAGES = [README, ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]


@dataclass
class Block:
    place: str
    language: str
    text: str
    may_run: bool
    fails: bool
    span: tuple[int, int]  # of its text in the page

    @property
    def content(self):
        return yaml.safe_load(self.text) if self.language == "yaml" else None

    @property
    def commands(self):
        lines = self.text.replace("\\\n", " ").splitlines() if self.language == "sh" else []
        return [" ".join(part.split()) for line in lines for part in line.partition(" #")[0].split("&&")]

    @property
    def plays(self):
        entries = self.content if isinstance(self.content, list) else []
        if entries and not any("hosts" in entry or _imports(entry) for entry in entries):
            entries = [{"hosts": "worker-1", "gather_facts": False, "tasks": entries}]
        return [{**entry, "name": self.place} for entry in entries]


def blocks(page):
    text = page.read_text()
    for found in re.finditer(r"^(?:<!-- (needs|fails).*\n)?```(\w*)\n((?:.*\n)*?)```$", text, re.MULTILINE):
        place = f"{page.name}:{text.count(chr(10), 0, found.start()) + 1}"
        yield Block(place, found[2], found[3], found[1] != "needs", found[1] == "fails", found.span(3))


def _imports(entry):
    return any(key.endswith("import_playbook") for key in entry)
