"""One side of a host that can be read before and after a change, and put back."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ...errors import Failure
from ..machine import Machine

State = dict[str, Any]  # of JSON values, none of which is None
Altered = dict[str, list[Any]]  # what each was before the change, and after; None if it did not exist


class Aspect:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine

    def read(self) -> State:
        raise NotImplementedError

    def compare(self, before: State, after: State) -> Altered:
        return {
            key: [before.get(key), after.get(key)] for key in {**before, **after} if before.get(key) != after.get(key)
        }

    def put_back(self, altered: Altered) -> list[str]:
        """Put back as much as possible, and return a sentence for each thing that is not back."""
        raise NotImplementedError


def changed_since(altered: Altered, now: Mapping[str, Any]) -> list[str]:
    """Return the keys that now have neither their old nor their new value."""
    return sorted(key for key, known in altered.items() if now.get(key) not in known)


def each(keys: Iterable[str], step: Callable[[str], object]) -> list[str]:
    """Run the step for each key, and return the errors. One that fails must not keep the others from going back."""
    problems = []
    for key in keys:
        try:
            step(key)
        except Failure as failure:
            problems.append(str(failure))
        except OSError as error:
            problems.append(f"{key} cannot be put back: {error.strerror}.")
    return problems
