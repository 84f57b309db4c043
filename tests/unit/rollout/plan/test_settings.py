from datetime import UTC, datetime, timedelta

import pytest

from plugins.module_utils.errors import Failure
from plugins.plugin_utils.rollout.plan.settings import read_settings, refuse_unknown


@pytest.mark.parametrize(
    ("name", "clean", "typed"),
    [
        ("serial", [1, 5, "20%"], ["1,5,20%", '[1, 5, "20%"]', "1\r\n5\r\n20 %\r\n", ["1", "5", "20%"]]),
        ("serial", "100%", [0, "0", ["100%"]]),
        ("max_unavailable", 3, ["3", " 3 "]),
        ("count_offline", False, ["no", "False", "off", 0]),
        ("drain", "never", [False, "no"]),
        ("soak_seconds", 5, ["5", 5.0]),
        ("id", "42", [42]),
        ("deadline", "2027-01-31T04:30:00Z", ["2027-01-31 05:30:00+01:00", "2027-01-31T04:30Z"]),
        ("max_batches", None, ["", " "]),
    ],
)
def test_values_as_typed(name, clean, typed):
    for value in typed:
        assert read_settings({f"rollout_{name}": value}) == read_settings({f"rollout_{name}": clean})


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("max_unavailable", [0, "0%", "101%", -1, 0.1, "ten", True, "10%%"]),
        ("hosts", [[], [""]]),
        ("serial", [[], [1, "x"], {"a": 1}]),
        ("on_failure", ["rollback", True]),
        ("soak_seconds", [-1, "30s", 1.5]),
        ("take_over", ["maybe"]),
        ("deadline", [1350, "22:30", "2027-01-31", "tomorrow"]),
        ("topology_key", ["two words"]),
        ("id", [1.10, "x" * 101]),
        ("undo_paths", ["srv", "/srv/*", "/", "/run/app", "/srv/site /var/lib/app"]),
    ],
)
def test_a_wrong_value_is_refused_by_name(name, values):
    for value in values:
        with pytest.raises(Failure, match=f"^rollout_{name}"):
            read_settings({f"rollout_{name}": value})


def test_a_span_counts_from_now():
    left = read_settings({"rollout_deadline": "90m"}).deadline - datetime.now(UTC)
    assert timedelta(minutes=80) < left <= timedelta(minutes=90)


def test_the_effective_settings_can_be_passed_in_again():
    settings = read_settings({"rollout_hosts": "a", "rollout_serial": "2,30%", "rollout_deadline": "2027-01-31T04:30Z"})
    assert read_settings(settings.effective()) == settings


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("rollout_host", "mean rollout_hosts"),
        ("rollout_soak", "mean rollout_soak_seconds"),
        ("rollout_dry_run", "--check"),
    ],
)
def test_an_unknown_name_is_refused_if_it_is_near_ours_or_passed_to_this_run(name, message):
    refuse_unknown(["rollout_ticket", "rollout_node", "rollout_serial", "serial"], ["serial"], ["rollout_node"])
    with pytest.raises(Failure, match=message):
        refuse_unknown([name], ["rollout_dry_run"], [])
