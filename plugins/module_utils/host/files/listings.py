"""The store of readings. A folder's listing is named by its digest, so two readings share all that has not changed."""

from __future__ import annotations

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from typing import Any

from ...errors import Failure
from ..machine import DiskFull, Machine
from ..system import HOME
from .entries import Entry, is_altered

FORMAT = 1
STORE = f"{HOME}/files"
INDEX = f"{STORE}/listings.sqlite"
MOST_UNSAVED_BYTES = 8 << 20

Rows = dict[str, Any]  # the fields of each name's Entry


class Listings:
    """A reading is the id of the listing of /. The empty id stands for a folder with nothing in it."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._unsaved: dict[str, bytes] = {}
        self._unsaved_bytes = 0
        self._recent = lru_cache(64)(self.rows)

    def rows(self, listing: str) -> Rows:
        if not listing:
            return {}
        content = self._unsaved.get(listing) or self._value("listings", listing)
        if not content:
            raise self._damaged("a folder's listing is missing")
        return json.loads(content.decode())

    def add(self, rows: Rows) -> str:
        if not rows:
            return ""
        content = json.dumps(rows, separators=(",", ":"), sort_keys=True).encode()
        listing = hashlib.sha256(content).hexdigest()[:32]
        self._unsaved[listing] = content
        self._unsaved_bytes += len(content)
        if self._unsaved_bytes > MOST_UNSAVED_BYTES:
            with suppress(DiskFull):  # an undo can do with what is in memory
                self.save()
        return listing

    def save(self, **notes: Any) -> None:
        self._unsaved_bytes = 0
        with self._errors(), self._database as database:
            database.executemany("INSERT OR IGNORE INTO listings VALUES (?, ?)", self._unsaved.items())
            database.executemany("REPLACE INTO notes VALUES (?, ?)", zip(notes, map(json.dumps, notes.values())))
        self._unsaved.clear()

    @contextmanager
    def many_reads(self) -> Iterator[None]:
        """Outside a transaction, SQLite would lock and unlock its file for each listing."""
        with self._errors():
            self._database.execute("BEGIN")
        try:
            yield
        finally:
            self._database.rollback()

    def note(self, name: str) -> Any:
        return json.loads(self._value("notes", name) or "null")

    def find(self, reading: str, path: str) -> Entry | None:
        """Return a path's entry in a reading. For a path below an excluded folder, it is the entry of that folder."""
        entry = None
        listing = reading
        for name in path[1:].split("/"):
            row = self._recent(listing).get(name)
            entry = Entry._make(row) if row else None
            if not entry or entry.excluded:
                break
            listing = entry.listing
        return entry

    def walk(self, listing: str, folder: str = "") -> Iterator[tuple[str, Entry]]:
        for name, row in self.rows(listing).items():
            entry = Entry._make(row)
            yield f"{folder}/{name}", entry
            if entry.listing:
                yield from self.walk(entry.listing, f"{folder}/{name}")

    def compare(self, first: str, second: str, folder: str = "") -> Iterator[tuple[str, Entry | None, Entry | None]]:
        """Each path that is altered, with its two entries."""
        if first == second:
            return
        old, new = self.rows(first), self.rows(second)
        for name in sorted(old.keys() | new.keys()):
            if old.get(name) != new.get(name):
                before, after = (Entry._make(rows[name]) if name in rows else None for rows in (old, new))
                yield from self.compare_entries(f"{folder}/{name}", before, after)

    def compare_entries(
        self, path: str, before: Entry | None, after: Entry | None
    ) -> Iterator[tuple[str, Entry | None, Entry | None]]:
        if is_altered(before, after):
            yield path, before, after
        if not any(entry and entry.excluded for entry in (before, after)):
            yield from self.compare(before.listing if before else "", after.listing if after else "", path)

    def keep_only(self, listings: Iterable[str]) -> Iterator[Entry]:
        """Drop all that these do not lead to. It yields the files that remain, and must be run to its end."""
        kept: set[str] = set()
        waiting = list(listings)
        while waiting:
            listing = waiting.pop()
            if listing and listing not in kept:
                kept.add(listing)
                for entry in map(Entry._make, self.rows(listing).values()):
                    waiting.append(entry.listing)
                    if entry.is_recorded_file:
                        yield entry
        with self._errors(), self._database as database:
            surplus = [row for row in database.execute("SELECT id FROM listings") if row[0] not in kept]
            database.executemany("DELETE FROM listings WHERE id = ?", surplus)

    def _value(self, table: str, key: str) -> Any:
        try:
            rows = self._database.execute(f"SELECT value FROM {table} WHERE id = ?", [key]).fetchall()
        except sqlite3.DatabaseError as error:
            raise self._failure(error) from None
        return rows[0][0] if rows else None

    @cached_property
    def _database(self) -> sqlite3.Connection:
        self._machine.make_folder(STORE, 0o700)
        database = sqlite3.connect(self._machine.path(INDEX))
        (found,) = database.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise Failure(f"{INDEX} has format {found}, and this release reads {FORMAT}. Upgrade nodesmith.kube.")
        if not found:
            tables = (f"CREATE TABLE {table} (id TEXT PRIMARY KEY, value);" for table in ("listings", "notes"))
            database.executescript(f"BEGIN; {''.join(tables)} PRAGMA user_version = {FORMAT}; COMMIT;")
        return database

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise self._failure(error) from None

    def _failure(self, error: sqlite3.DatabaseError) -> Failure:
        if isinstance(error, sqlite3.OperationalError):
            return DiskFull(f"{INDEX} cannot be used: {error}. Make room on its disk, and run again.")
        return self._damaged(str(error))

    def _damaged(self, cause: str) -> Failure:
        return Failure(
            f"{INDEX} is damaged: {cause}. Remove {STORE} and {HOME}/changes; "
            "the host's earlier changes can then no longer be undone."
        )
