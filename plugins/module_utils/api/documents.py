"""YAML from users. Aliases and nesting let a few bytes stand for more than any machine can hold."""

from __future__ import annotations

from contextlib import suppress

with suppress(ImportError):  # it comes with the kubernetes package, whose absence the session reports
    import yaml

MOST_DEPTH = 100
MOST_REPEATED = 100_000  # values that aliases add


def require_modest(content: str | bytes) -> None:
    """Raises a YAMLError, as the loader that follows would."""
    sizes: dict[str, int] = {}
    opened: list[tuple[str | None, int]] = []
    count = repeated = 0
    for event in yaml.parse(content, yaml.SafeLoader):
        added = sizes.get(event.anchor or "", MOST_REPEATED + 1) if isinstance(event, yaml.AliasEvent) else 0
        count, repeated = count + 1 + added, repeated + added
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor or ""] = count - start
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor or ""] = 1 + len(event.value) // 100
        if len(opened) > MOST_DEPTH:
            raise yaml.MarkedYAMLError(problem=f"it is nested more than {MOST_DEPTH} deep")
        if repeated > MOST_REPEATED:
            problem = f"an alias is unknown, holds itself, or makes more than {MOST_REPEATED} values"
            raise yaml.MarkedYAMLError(problem=problem)
