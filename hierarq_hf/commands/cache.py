import argparse
import json
import shutil

from ..storage.atomic_files import cache_folder
from ..storage.database import Database

# Beside the database, what can be made again: datasets' videos as files, and evaluations' answers
# so far. Saved streams are there too, and are never deleted.
FOLDERS = "videos", "evaluations"


def run(args: argparse.Namespace) -> None:
    database = Database(cache_folder())
    if args.clear:
        database.clear()
        for name in FOLDERS:
            shutil.rmtree(cache_folder(name), ignore_errors=True)
    totals = database.totals()
    for name in FOLDERS:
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
