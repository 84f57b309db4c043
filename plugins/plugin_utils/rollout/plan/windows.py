"""When a batch may run: inside a window, and outside every freeze."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ....module_utils.errors import Failure
from ....module_utils.schema import TEXT, Json, coerce, list_of, object_of, refuse_unknown, text

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_WINDOW = object_of("start", "end", days=list_of(TEXT), start={}, end={}, timezone=TEXT)
_FREEZE = object_of("start", "end", start={}, end={}, reason=TEXT, timezone=TEXT)

Span = tuple[datetime, datetime]  # in UTC, where a change of the clocks cannot falsify a difference


def read_window(given: Any, where: str) -> Json:
    refuse_unknown(given, _WINDOW, where)
    window = coerce(given, _WINDOW, where)
    days = [_day(word, where) for item in window.get("days", DAYS) for word in re.findall(r"[^,\s]+", item)]
    start, end = (_clock(window[name], f"{where}.{name}") for name in ("start", "end"))
    if not days or start == end:
        raise Failure(f'{where} is never open. Give it days, and two times; a whole day is "00:00" to "24:00".')
    zone = _zone(window, where).key
    return {"days": [day[:3] for day in DAYS if day in days], "start": start, "end": end, "timezone": zone}


def read_freeze(given: Any, where: str) -> Json:
    refuse_unknown(given, _FREEZE, where)
    freeze = coerce(given, _FREEZE, where)
    start, end = (_moment(freeze, name, where) for name in ("start", "end"))
    if end <= start:
        raise Failure(f"{where} ends at {end}, which is not after its start {start}. Correct the dates.")
    return {"start": start.isoformat(), "end": end.isoformat(), "reason": freeze.get("reason", "")}


def next_start(windows: Sequence[Json], freezes: Sequence[Json], now: datetime, seconds: float) -> datetime | None:
    """The first moment from `now` on at which work of this length can begin. None if no window is so long."""
    frozen, length = sorted(map(_frozen, freezes)), timedelta(seconds=seconds)
    thaws = sorted({now, *(end for _start, end in frozen if end > now)})
    for thaw in thaws:
        for opens, closes in _open_spans(windows, thaw) if windows else [(thaw, thaw + length)]:
            start = max(opens, thaw)
            if start + length <= closes and not any(a < start + length and start < b for a, b in frozen):
                # A later thaw may come before this start.
                if not any(thaw < later < start for later in thaws):
                    return start
                break
    return None


def objection(windows: Sequence[Json], freezes: Sequence[Json], now: datetime, seconds: float) -> str:
    """Return why no batch of this length may begin now and when one may, or an empty string."""
    start = next_start(windows, freezes, now, seconds)
    if start == now:
        return ""
    end, batch = now + timedelta(seconds=seconds), f"a batch of up to {seconds / 60:.0f} min"
    if not start:
        return f"no window of rollout_windows is long enough for {batch}"
    freeze = next((one for one in freezes if _frozen(one)[0] < end and now < _frozen(one)[1]), None)
    if freeze:
        why = f"there is a freeze from {freeze['start']}"
        if freeze["reason"]:
            why += f" ({freeze['reason']})"
    else:
        is_open = next_start(windows, (), now, 1) == now
        why = f"{batch} would not end inside this window" if is_open else "it is outside rollout_windows"
    zone = ZoneInfo(windows[0]["timezone"]) if windows else timezone.utc
    return f"{why}; a run may begin on {start.astimezone(zone):%a %Y-%m-%d at %H:%M %Z}"


def _open_spans(windows: Sequence[Json], since: datetime) -> list[Span]:
    """Those of the next fortnight. Windows that touch are one."""
    merged: list[Span] = []
    for start, end in sorted(span for window in windows for span in _spans(window, since)):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _spans(window: Json, since: datetime) -> Iterator[Span]:
    zone = ZoneInfo(window["timezone"])
    start, end = (timedelta(hours=int(window[at][:2]), minutes=int(window[at][3:])) for at in ("start", "end"))
    for ahead in range(-1, 16):
        day = datetime.combine(since.astimezone(zone).date() + timedelta(days=ahead), time(), zone)
        if DAYS[day.weekday()][:3] in window["days"]:
            opens, closes = day + start, day + end + timedelta(days=end < start)
            yield opens.astimezone(timezone.utc), closes.astimezone(timezone.utc)


def _frozen(freeze: Json) -> Span:
    start, end = (datetime.fromisoformat(freeze[name]).astimezone(timezone.utc) for name in ("start", "end"))
    return start, end


def _day(word: str, where: str) -> str:
    for day in DAYS:
        if len(word) >= 3 and day.startswith(word.lower()):
            return day
    raise Failure(f"{where}.days has {word!r}, which is no weekday. List each day, such as [sat, sun].")


def _clock(value: Any, where: str) -> str:
    if isinstance(value, int):
        raise Failure(f'{where} is the number {value}: YAML reads 22:00 as 1320. Put the time in quotes, as "22:00".')
    found = re.fullmatch(r"([01]?[0-9]|2[0-3]|24(?=:00)):([0-5][0-9])(:00)?", text(value, where).strip())
    if not found:
        raise Failure(f'{where} must be a time of day from "00:00" to "24:00", not {value!r}.')
    return f"{found[1]:0>2}:{found[2]}"


def _moment(freeze: Json, name: str, where: str) -> datetime:
    """A date means its whole day."""
    typed, zone = str(freeze[name]).strip(), _zone(freeze, where)
    with suppress(ValueError, OverflowError):
        if ":" not in typed:
            moment = datetime.combine(date.fromisoformat(typed), time(), zone) + timedelta(days=name == "end")
        else:
            moment = datetime.fromisoformat(typed)
        if 2000 <= moment.year < 9000:
            return moment if moment.tzinfo else moment.replace(tzinfo=zone)
    raise Failure(f"{where}.{name} must be a date (2027-12-24) or a date and time (2027-12-24T18:00), not {typed!r}.")


def _zone(given: Json, where: str) -> ZoneInfo:
    name = given.get("timezone", "UTC").strip()
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise Failure(
            f"{where}.timezone is {name!r}, which this machine does not know. Use a name such as Europe/Berlin, "
            "and see that the package tzdata is installed."
        ) from None
