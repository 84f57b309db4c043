import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from plugins.module_utils.errors import Failure
from plugins.plugin_utils.rollout.plan import windows
from plugins.plugin_utils.rollout.plan.settings import read_settings

WEEKEND = {"days": ["sat", "sun"], "start": "01:00", "end": "05:00", "timezone": "Europe/Berlin"}


def objection(now, minutes, windows_given=(), freezes=()):
    settings = read_settings({"rollout_windows": list(windows_given), "rollout_freezes": list(freezes)})
    return windows.objection(settings.windows, settings.freezes, datetime.fromisoformat(now), minutes * 60)


@pytest.mark.parametrize(
    ("now", "minutes", "said"),
    [
        ("2027-01-02T00:00Z", 240, ""),
        ("2027-01-02T03:55Z", 10, "would not end inside this window; a run may begin on Sun 2027-01-03 at 01:00 CET"),
        ("2027-01-04T01:00Z", 10, "outside rollout_windows; a run may begin on Sat 2027-01-09 at 01:00 CET"),
        ("2027-03-28T00:00Z", 200, "a run may begin on Sat 2027-04-03 at 01:00 CEST"),  # that night is an hour short
        ("2027-01-02T00:00Z", 241, "no window of rollout_windows is long enough for a batch of up to 241 min"),
    ],
)
def test_a_batch_must_end_inside_its_window(now, minutes, said):
    found = objection(now, minutes, [WEEKEND])
    assert found.endswith(said) if said else not found


def test_a_night_belongs_to_the_day_on_which_it_begins_and_touching_windows_are_one():
    night = {"days": "Friday", "start": "22:00", "end": "2:00"}
    assert not objection("2027-01-02T01:00Z", 60, [night])
    assert objection("2027-01-01T01:00Z", 60, [night])
    assert not objection("2027-01-02T01:00Z", 600, [night, {"days": "sat, sun", "start": "00:00", "end": "24:00"}])


def test_a_freeze_covers_its_last_day_and_keeps_a_batch_from_running_into_it():
    freeze = {"start": "2026-12-24", "end": "2027-01-02", "reason": "holidays"}
    assert "(holidays); a run may begin on Sun 2027-01-03 at 00:00 UTC" in objection(
        "2026-12-23T23:55Z", 6, (), [freeze]
    )
    assert objection("2026-12-26T01:00Z", 6, [WEEKEND], [freeze]).endswith("Sun 2027-01-03 at 01:00 CET")


def test_the_next_start_is_the_first_hour_that_fits():
    for seed in range(150):
        chance, now = random.Random(seed), datetime(2027, 10, 25, tzinfo=UTC)
        hours = [chance.sample(range(24), 2) for _window in range(chance.randint(0, 2))]
        given = [{"days": chance.sample(windows.DAYS, 3), "start": f"{a}:00", "end": f"{b}:00"} for a, b in hours]
        starts = [now + timedelta(hours=chance.randint(-20, 150)) for _freeze in range(chance.randint(0, 3))]
        spans = [(start, start + timedelta(hours=chance.randint(1, 60))) for start in starts]
        freezes = [{"start": str(start), "end": str(end)} for start, end in spans]
        settings, length = read_settings({"rollout_windows": given, "rollout_freezes": freezes}), chance.randint(1, 5)
        free = [_is_free(now + timedelta(hours=hour), given, hours, spans) for hour in range(500)]
        first = next((now + timedelta(hours=hour) for hour in range(490) if all(free[hour : hour + length])), None)
        assert windows.next_start(settings.windows, settings.freezes, now, length * 3600) == first, seed


def _is_free(moment, given, hours, frozen):
    today, yesterday = (windows.DAYS[(moment.astimezone(ZoneInfo("UTC")).weekday() - back) % 7] for back in (0, 1))
    inside = (
        (today in one["days"] and a <= moment.hour < (b if a < b else 24))
        or (yesterday in one["days"] and moment.hour < b < a)
        for one, (a, b) in zip(given, hours, strict=True)
    )
    return (not given or any(inside)) and not any(start <= moment < end for start, end in frozen)


@pytest.mark.parametrize(
    ("variable", "given", "cause"),
    [
        ("windows", {**WEEKEND, "start": 1320}, r"windows\[0\].start is the number 1320.*in quotes"),
        ("windows", {**WEEKEND, "end": "25:00"}, "time of day"),
        ("windows", {**WEEKEND, "days": ["mon-fri"]}, "'mon-fri', which is no weekday"),
        ("windows", {**WEEKEND, "days": []}, "never open"),
        ("windows", {**WEEKEND, "timezone": "Berlin"}, "'Berlin', which this machine does not know"),
        ("windows", {**WEEKEND, "tz": "UTC"}, "unknown field tz"),
        ("freezes", {"start": "24.12.2027", "end": "2028-01-01"}, "must be a date"),
        ("freezes", {"start": "2028-01-02", "end": "2028-01-01"}, "not after its start"),
        ("freezes", "christmas", "list of up to 100 mappings"),
    ],
)
def test_a_bad_one_is_refused_by_name(variable, given, cause):
    with pytest.raises(Failure, match=cause):
        read_settings({f"rollout_{variable}": [given]})


def test_a_survey_may_give_them_as_text_without_quotes():
    typed = "- days: [sat]\r\n  start: 22:00\r\n  end: 23:30\r\n"
    assert read_settings({"rollout_windows": typed}).windows[0]["start"] == "22:00"
