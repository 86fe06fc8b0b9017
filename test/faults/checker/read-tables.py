"""Copies Delta tables to files of evidence with delta-rs. The argument is JSON: storage options and a list of copies."""

import json
import sys

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder


def line_of(row, are_letters):
    if are_letters:
        return f"{row['partition']}\t{row['key'].decode()}\t{row['value'].decode()}\n"
    key = row.pop("key")
    return f"0\t{key}\t{json.dumps(row)}\n"


request = json.loads(sys.argv[1])
for copy in request["copies"]:
    storage = request["storage"] if copy["location"].startswith("s3://") else None
    table = DeltaTable(copy["location"], storage_options=storage)
    with open(copy["file"], "w") as file:
        for batch in QueryBuilder().register("t", table).execute("select * from t"):
            file.writelines(line_of(row, copy.get("areLetters")) for row in pa.record_batch(batch).to_pylist())
