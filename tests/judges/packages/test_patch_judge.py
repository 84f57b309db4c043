"""A sample of the judge. `python -m tests.judges.packages 0 200` runs the whole."""

import re

import pytest

from tests.judges.packages.judge import judge

SAMPLE = {"apt": [*range(5), 125], "dnf": range(3)}  # apt refuses the whole upgrade of seed 125


def test_patch_agrees_with_the_package_manager(manager):
    exercised = {word for seed in SAMPLE[manager] for word in judge(manager, seed)}
    assert exercised >= {"updates", "new packages", "kept back"}


def test_the_judge_notices_a_patch_that_takes_kubernetes_along(monkeypatch):
    monkeypatch.setattr("plugins.module_utils.patching.choice.KUBERNETES", re.compile("none"))
    with pytest.raises(AssertionError, match="after the patch"):
        [judge("apt", seed) for seed in range(20)]
