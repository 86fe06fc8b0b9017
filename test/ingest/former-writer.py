"""Commits with delta-rs as kafka-delta-ingest does: rows, a `txn` for each partition, and a checkpoint."""

import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "support"))

import pyarrow as pa
from deltalake import CommitProperties, DeltaTable, Transaction, write_deltalake
from python_rows import serve


def append(location, rows, app_id, offsets, checkpoint=False):
    marks = [Transaction(f"{app_id}-{partition}", offset) for partition, offset in offsets.items()]
    properties = CommitProperties(app_transactions=marks)
    write_deltalake(location, pa.Table.from_pylist(rows), mode="append", commit_properties=properties)
    if checkpoint:
        DeltaTable(location).create_checkpoint()


def types(location):
    return {field["name"]: field["type"] for field in json.loads(DeltaTable(location).schema().to_json())["fields"]}


serve(append, types)
