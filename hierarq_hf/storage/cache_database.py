"""The cache's SQLite file: numbered chunks of bytes under a key, with checksums and a size cap."""

import copy
import logging
import math
import shutil
import sqlite3
import time
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from pathlib import Path

from .cache_location_and_size import SPARE_BYTES, cache_folder

FILE_NAME = "cache.sqlite"
# An entry makes room only for one of its own kind or of a kind that comes later here. A glance is
# as slow to compute as a frame's features, and 400 times as small. A video's index stands for all
# of its glances, and is smaller again. Screens and speech are as small, and have nothing to be
# made from.
KINDS = ("features", "glances", "index", "screens", "speech")
# `totals` follows `entries` through triggers, so that a store never has to add the sizes up.
SCHEMA = """
PRAGMA auto_vacuum = FULL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, kind TEXT, bytes INTEGER, used REAL);
CREATE INDEX IF NOT EXISTS by_use ON entries (kind, used);
CREATE TABLE IF NOT EXISTS chunks (
    key TEXT, number INTEGER, checksum INTEGER, data BLOB, PRIMARY KEY (key, number));
CREATE TABLE IF NOT EXISTS totals (kind TEXT PRIMARY KEY, entries INTEGER, bytes INTEGER);
CREATE TABLE IF NOT EXISTS names (place TEXT PRIMARY KEY, status TEXT, name TEXT);
CREATE TRIGGER IF NOT EXISTS added AFTER INSERT ON entries BEGIN
    INSERT INTO totals VALUES (new.kind, 1, new.bytes)
    ON CONFLICT (kind) DO UPDATE SET entries = entries + 1, bytes = bytes + new.bytes;
END;
CREATE TRIGGER IF NOT EXISTS grown AFTER UPDATE OF bytes ON entries BEGIN
    UPDATE totals SET bytes = bytes + new.bytes - old.bytes WHERE kind = new.kind;
END;
CREATE TRIGGER IF NOT EXISTS removed AFTER DELETE ON entries BEGIN
    UPDATE totals SET entries = entries - 1, bytes = bytes - old.bytes WHERE kind = old.kind;
    DELETE FROM chunks WHERE key = old.key;
END;
PRAGMA user_version = 1;
COMMIT;
"""
# A cache that can't be read or written is no reason to fail.
FAULTS = OSError, sqlite3.Error
DAMAGED = "SQLITE_CORRUPT", "SQLITE_NOTADB"  # It is then begun anew.
logger = logging.getLogger(__name__)


class Database:
    """Each call opens its own connection, so threads and processes can share one of these."""

    def __init__(self, folder: Path, most_bytes: float = math.inf) -> None:
        self.path, self.most_bytes = folder / FILE_NAME, most_bytes
        self.faults: list[str] = []  # The latest, if any. Copies share the list.
        self._has_told_of_indexes = False
        self._spared_since = math.inf
        self._held: sqlite3.Connection | None = None

    def spare_what_is_used_from_now(self) -> None:
        """From now on, an entry that has been used makes no room for another of its kind.

        Without this, each pass over more than fits would push out just what it needs next.
        """
        self._spared_since = time.time()

    @contextmanager
    def held_open(self) -> Iterator[Database]:
        """Yield a copy for this thread alone. It keeps one connection, which suits many calls."""
        held = copy.copy(self)
        with ExitStack() as stack:
            with suppress(*FAULTS):
                held._held = stack.enter_context(closing(self._connect()))
            yield held

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        return sqlite3.connect(self.path, timeout=60)

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        """Yield a connection, whose changes are committed if the block finishes."""
        try:
            opened = nullcontext(self._held) if self._held else closing(self._connect())
            with opened as connection, connection:
                # Nothing waits for the disk: what a power cut spoils is found, and computed again.
                connection.execute("PRAGMA synchronous = OFF")
                if connection.execute("PRAGMA user_version").fetchone() == (0,):
                    connection.executescript(SCHEMA)
                yield connection
        except FAULTS as error:
            if getattr(error, "sqlite_errorname", "").startswith(DAMAGED):
                self._held = None
                self.clear()
            else:
                self._note_fault(error)
            raise

    def _note_fault(self, error: Exception) -> None:
        if not self.faults:
            logger.warning(f"The cache {self.path} is not used: {error}.")
        self.faults[:] = [str(error)]

    def get(self, key: str, number: int) -> bytes | None:
        """Return a chunk, or None if it is missing or damaged."""
        with suppress(*FAULTS), self._connected() as connection:
            query = "SELECT checksum, data FROM chunks WHERE key = ? AND number = ?"
            checksum, data = connection.execute(query, (key, number)).fetchone() or (None, b"")
            if checksum == _checksum(key, number, data):
                return data
        return None

    def is_whole(self, key: str) -> bool:
        """Whether an entry was stored up to the empty chunk that ends it."""
        with suppress(*FAULTS), self._connected() as connection:
            query = "SELECT length(data) FROM chunks WHERE key = ? ORDER BY number DESC LIMIT 1"
            return connection.execute(query, (key,)).fetchall() == [(0,)]
        return False

    def touch(self, *keys: str) -> None:
        with suppress(*FAULTS), self._connected() as connection:
            rows = [(time.time(), key) for key in keys]
            connection.executemany("UPDATE entries SET used = ? WHERE key = ?", rows)

    def put(self, kind: str, key: str, number: int, data: bytes) -> bool:
        """Store a chunk, in place of the entries used longest ago. Return whether it had room."""
        with suppress(*FAULTS), self._connected() as connection:
            connection.execute("BEGIN IMMEDIATE")
            query = "SELECT length(data) FROM chunks WHERE key = ? AND number = ?"
            replaced = sum(size for (size,) in connection.execute(query, (key, number)).fetchall())
            growth = len(data) - replaced
            if not self._make_room(connection, kind, key, growth):
                connection.rollback()
                return False
            connection.execute(
                "INSERT INTO entries VALUES (:key, :kind, :growth, :now) "
                "ON CONFLICT (key) DO UPDATE SET bytes = bytes + :growth, used = :now",
                {"key": key, "kind": kind, "growth": growth, "now": time.time()},
            )
            row = key, number, _checksum(key, number, data), data
            connection.execute("REPLACE INTO chunks VALUES (?, ?, ?, ?)", row)
            return True
        return False

    def _make_room(self, connection: sqlite3.Connection, kind: str, key: str, size: int) -> bool:
        """Only the size cap drops entries. A disk that others have filled is no reason to."""
        if size > max(shutil.disk_usage(self.path.parent).free - SPARE_BYTES, 0):
            self._note_fault(
                OSError(f"under {SPARE_BYTES // 10**9} GB of its disk would stay free")
            )
            return False
        (held,) = connection.execute("SELECT total(bytes) FROM totals").fetchone()
        lacking = size - (self.most_bytes - held)
        oldest = (
            "SELECT key, bytes FROM entries WHERE kind = ? AND used < ? AND key != ? "
            "ORDER BY used LIMIT 1"
        )
        dropped: Counter[str] = Counter()
        for other_kind in KINDS[: KINDS.index(kind) + 1]:
            # Nearly every video has screens, and they are no reason to lose its index.
            is_peer = other_kind == kind or (kind, other_kind) == ("screens", "index")
            may_go = other_kind, self._spared_since if is_peer else math.inf, key
            while lacking > 0 and (row := connection.execute(oldest, may_go).fetchone()):
                connection.execute("DELETE FROM entries WHERE key = ?", (row[0],))
                lacking -= row[1]
                dropped[other_kind] += 1
        if lacking <= 0 and dropped["index"] and not self._has_told_of_indexes:
            self._has_told_of_indexes = True
            logger.warning(
                f"The cache is full ({self.most_bytes / 1e9:g} GB), so the indexes that were "
                "used longest ago are dropped. To keep them, raise --cache-gb or HIERARQ_CACHE_GB."
            )
        return lacking <= 0

    def name_of(self, place: str, status: str) -> str | None:
        """Return what `keep_name` was given for this place, if its status is still the same."""
        with suppress(*FAULTS), self._connected() as connection:
            query = "SELECT name FROM names WHERE place = ? AND status = ?"
            for (name,) in connection.execute(query, (place, status)).fetchall():
                return name
        return None

    def keep_name(self, place: str, status: str, name: str) -> None:
        with suppress(*FAULTS), self._connected() as connection:
            connection.execute("REPLACE INTO names VALUES (?, ?, ?)", (place, status, name))

    def totals(self) -> dict[str, tuple[int, int]]:
        """Return how many entries there are of each kind, and their bytes."""
        totals = dict.fromkeys(KINDS, (0, 0))
        with suppress(*FAULTS), self._connected() as connection:
            for kind, entries, size in connection.execute("SELECT * FROM totals"):
                totals[kind] = entries, size
        return totals

    def clear(self) -> None:
        for file in self.path, Path(f"{self.path}-journal"):
            file.unlink(missing_ok=True)


def open_cache(gigabytes: float, folder: Path | None = None) -> Database | None:
    """Return None if it is switched off, or if its folder can't be made, which is then said."""
    try:
        return Database(folder or cache_folder(), gigabytes * 1e9) if gigabytes > 0 else None
    except OSError as error:
        logger.warning(
            f"The cache is not used: {error}. Set HF_HOME to a folder that can be written."
        )
        return None


def _checksum(key: str, number: int, data: bytes) -> int:
    return zlib.crc32(data, zlib.crc32(f"{key} {number}".encode()))
