import argparse
import json
import shutil
from contextlib import suppress
from pathlib import Path

from ..live.stream_files import read_stream
from ..storage.cache_database import Database
from ..storage.cache_location_and_size import cache_folder

# Beside the database, what can be made again: datasets' videos as files, and evaluations' answers
# so far.
FOLDERS = "videos", "evaluations"


def run(args: argparse.Namespace) -> None:
    database = Database(cache_folder())
    if args.clear:
        database.clear()
        for name in FOLDERS:
            shutil.rmtree(cache_folder(name), ignore_errors=True)
        for file in filter(_was_saved_unasked, cache_folder("streams").glob("*.safetensors")):
            file.unlink()
    totals = database.totals()
    for name in *FOLDERS, "streams":
        sizes = [x.stat().st_size for x in cache_folder(name).rglob("*") if x.is_file()]
        totals[name] = len(sizes), sum(sizes)
    if args.json:
        kinds = {kind: {"entries": n, "bytes": size} for kind, (n, size) in totals.items()}
        print(json.dumps({"folder": str(cache_folder())} | kinds))
        return
    print(f"{sum(size for _, size in totals.values()) / 1e6:,.1f} MB in {cache_folder()}")
    for kind, (entries, size) in totals.items():
        if entries:
            print(f"  {kind}: {size / 1e6:,.1f} MB, {entries:,} stored")


def _was_saved_unasked(stream: Path) -> bool:
    """`watch` saves one at Ctrl-C. Once it has been resumed by its name, it is the user's."""
    with suppress(ValueError):
        record, _ = read_stream(stream)
        return not record["notes"].get("is_named")
    return False
