from dataclasses import fields

import pytest
import yaml

from plugins.module_utils.errors import Failure
from plugins.module_utils.kata.records import Target, choose_target
from plugins.module_utils.kata.settings import Settings, parse
from tests.support.commands import ROOT

DIGITS = "ab" * 32
NAME = "kata-static-3.21.0-amd64.tar.zst"


def test_every_variable_reaches_the_modules():
    defaults = yaml.safe_load((ROOT / "roles/kata/defaults/main.yml").read_text())
    passed = yaml.safe_load((ROOT / "roles/kata/vars/main.yml").read_text())["_kata_settings"]
    assert passed == {field.name: f"{{{{ kata_{field.name} }}}}" for field in fields(Settings)}
    assert set(defaults) == {f"kata_{name}" for name in passed}
    assert parse({name: defaults[f"kata_{name}"] for name in passed}) == Settings()


@pytest.mark.parametrize("blank", [None, "", " \r\n"])
def test_a_blank_answer_is_the_default(blank):
    assert parse({field.name: blank for field in fields(Settings)}) == Settings()


def test_values_are_taken_as_people_type_them():
    typed = {"version": " v3.21.0", "shims": "qemu, kata-clh", "adopt": "False", "timeout": "5", "operator": "no"}
    assert parse(typed) == Settings(version="3.21.0", shims=["clh", "qemu"], timeout=5, operator=False)


@pytest.mark.parametrize(
    "checksums", [{NAME: DIGITS.upper()}, {NAME: f"sha256:{DIGITS}\n"}, f"\ufeff{DIGITS} *downloads/{NAME}\r\n\r\n"]
)
def test_checksums_in_their_usual_forms(checksums):
    assert parse({"checksums": checksums}).checksums == {NAME: DIGITS}


def test_dotted_and_nested_keys_mean_the_same():
    config = {"hypervisor.qemu": {"default_memory": 1}, "hypervisor": {"qemu.default_vcpus": 2}}
    settings = parse({"overrides": {"qemu": {"config": config}}})
    assert settings.overrides["qemu"]["config"] == {"hypervisor": {"qemu": {"default_memory": 1, "default_vcpus": 2}}}


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"version": 3.20}, "kata_version was read as the number"),
        ({"version": "latest"}, "not a Kata version"),
        ({"shims": ["../qemu"]}, "not the name of a shim"),
        ({"checksums": DIGITS}, "must map each archive's file name"),
        ({"checksums": {NAME: "md5:00"}}, "not a SHA-256 checksum"),
        ({"overrides": {"qemu": {"hypervisor": {}}}}, "unknown field hypervisor"),
        ({"overrides": {"qemu": {"config": {"default_memory": 1}}}}, "belongs in a table"),
        ({"overrides": {"qemu": {"config": {"runtime": {"x": None}}}}}, "TOML has no null"),
        ({"overrides": {"qemu": {"config": {"a.b": 1, "a": {"b": {"c": 2}}}}}}, "twice"),
        ({"overrides": {"qemu": {"overhead": {"memory": "1 GB"}}}}, "overhead.memory must match"),
        ({"version": "3.21.0", "overrides": {"clh": {}}}, "kata_overrides names clh"),
        ({"distribution": "docker"}, "must be one of auto"),
    ],
)
def test_bad_variables_are_named(given, cause):
    with pytest.raises(Failure, match=cause):
        choose_target(parse(given), Target())
