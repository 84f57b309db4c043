"""udev rules as Akri reads them. A rule that it cannot read ends its scan for the whole Configuration."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import Failure
from ..schema import FLAG, TEXT, Json, coerce, list_of, object_of

FIELDS = ("DEVPATH", "KERNEL", "KERNELS", "SUBSYSTEM", "SUBSYSTEMS", "DRIVER", "DRIVERS", "TAG", "TAGS")
KEYED_FIELDS = ("ATTR", "ATTRS", "ENV")
# libudev takes these, as shell patterns. Every other term is a regular expression for the whole value.
PATTERNS = {"==": ("DEVPATH", "KERNEL", "SUBSYSTEM", "TAG", "ATTR", "ENV"), "!=": ("SUBSYSTEM", "ATTR")}
MOST_CHARACTERS = 1000

DETAILS = object_of(
    "udevRules",
    udevRules=list_of({**TEXT, "maxLength": MOST_CHARACTERS}),
    groupRecursive=FLAG,
    permissions={**TEXT, "enum": ("r", "w", "m", "rw", "rm", "wm", "rwm")},
)
DETAIL_FIELDS = tuple(DETAILS["properties"])

_TERM = re.compile(r' *(?P<field>[A-Za-z_]+)(?:\{(?P<key>[^}]*)\})?(?P<operator>[-+:=!]?=)"(?P<value>[^"]*)" *')
_NOT_IN_KEY = re.compile(r"[^-A-Za-z0-9 $._*?\[\]|\\/]")
_NOT_IN_VALUE = re.compile(r"[^-A-Za-z0-9 $._*?\[\]|\\/:%{}]")
_WITHOUT_STRAY_BRACE = re.compile(r"(?:\\.|\[[^\]]*\]|\{[0-9]+\}|[^{\\\[])*")
# Rust's regular expressions have these classes, and Python's do not.
_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "digit": "0-9",
    "lower": "a-z",
    "upper": "A-Z",
    "space": r"\s",
    "word": r"\w",
    "xdigit": "0-9A-Fa-f",
}


@dataclass(frozen=True)
class Term:
    field: str
    key: str
    equal: bool
    value: str
    expression: re.Pattern[str] | None  # None: libudev's business

    def fits(self, text: str) -> bool:
        """Akri takes the first match and then asks whether it is the whole text, so `a|ab` does not fit ab."""
        found = self.expression and self.expression.match(text)
        return bool(found and found.end() == len(text))


Rule = Sequence[Term]


@dataclass(frozen=True)
class Details:
    """The udev handler's discoveryDetails."""

    values: Json
    rules: Sequence[Rule]
    warnings: Sequence[str]

    @classmethod
    def read(cls, given: Any, where: str) -> Details:
        values = coerce(given, DETAILS, where)
        if not values["udevRules"]:
            raise Failure(f"{where}.udevRules is empty, so nothing would be discovered. Add a rule.")
        rules, warnings = [], [f"{where}: Akri ignores {key}." for key in values if key not in DETAIL_FIELDS]
        for index, text in enumerate(values["udevRules"]):
            try:
                rules.append(parse(text))
            except Failure as failure:
                raise Failure(f"{where}.udevRules[{index}], {text!r}: {failure}") from None
            warnings += [f"{where}.udevRules[{index}]: {surprise}" for surprise in _surprises(rules[-1])]
        return cls(values, rules, warnings)


def parse(rule: str) -> Rule:
    terms, position = [], 0
    while found := _TERM.match(rule, position):
        terms.append(_term(**found.groupdict()))
        position = found.end()
        if position == len(rule):
            return terms
        if rule[position] != ",":
            raise Failure(f"a comma or the rule's end must come before {rule[position:][:20]!r}. Correct it.")
        position += 1
    raise Failure(
        f"a term must come at {rule[position:][:20] or 'the end'!r}. "
        'Write FIELD=="value" or FIELD!="value", with straight double quotes and no space around the operator.'
    )


def _term(field: str, key: str | None, operator: str, value: str) -> Term:
    if field not in FIELDS + KEYED_FIELDS:
        raise Failure(f"Akri does not support {field}. Use only {', '.join(sorted(FIELDS + KEYED_FIELDS))}.")
    if operator not in ("==", "!="):
        raise Failure(f"{field}{operator} assigns, and Akri only matches. Use == or !=.")
    if bool(key) != (field in KEYED_FIELDS) or key == "":
        raise Failure(
            f"{field} needs a key, as in {field}{{name}}." if field in KEYED_FIELDS else f"{field} takes no key."
        )
    if odd := _NOT_IN_KEY.search(key or "") or _NOT_IN_VALUE.search(value):
        raise Failure(f"Akri cannot read the character {odd[0]!r} in {field}. Put a wildcard in its place.")
    expression = None if field in PATTERNS[operator] else _expression(field + operator, value)
    return Term(field, key or "", operator == "==", value, expression)


def _expression(start: str, value: str) -> re.Pattern[str]:
    translated = re.sub(r"\[:([a-z]+):\]", lambda found: _CLASSES.get(found[1], found[0]), value)
    try:
        if "[:" in translated:
            raise re.error(f"the named classes are {', '.join(_CLASSES)}")
        expression = re.compile(translated)
        if not _WITHOUT_STRAY_BRACE.fullmatch(translated):
            raise re.error("a brace that gives no count needs a backslash")
    except (re.error, OverflowError) as error:
        raise Failure(
            f"Akri reads the value of {start} as a regular expression, which {value!r} is not ({error}). "
            "Write .* for any text and . for any character."
        ) from None
    return expression


def _surprises(rule: Rule) -> Iterator[str]:
    """Where a valid rule means something else to Akri than to udev."""
    patterns = [term for term in rule if not term.expression]
    for term in patterns:
        if term.field == "DEVPATH":
            yield "DEVPATH== excludes no device, and ends Akri's scan on a node without that path. Use KERNELS."
        elif "|" in term.value:
            yield f"| is no alternative in the value of {term.field}. Write a rule for each."
    counts = Counter(term.field for term in patterns if term.equal and term.field in ("KERNEL", "SUBSYSTEM", "ENV"))
    yield from (f"a device needs to match only one of the {field}== terms." for field, n in counts.items() if n > 1)
    for term in rule:
        if term.expression and re.search(r"[A-Za-z0-9_-]\*", term.value):
            yield f"{term.value!r} is a regular expression, so * repeats one character. Write .* for any text."
