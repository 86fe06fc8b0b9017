"""delta-rs as an outside reader and writer."""

import json

import pyarrow as pa
from deltalake import CommitProperties, DeltaTable, Transaction, QueryBuilder, Schema, WriterProperties, write_deltalake
from python_rows import rows_of, serve, table_of


def read(location, version=None, where=None, storage=None):
    table = DeltaTable(location, version=version, storage_options=storage)
    query = "select * from t" + (f" where {where}" if where else "")
    return rows_of(pa.table(QueryBuilder().register("t", table).execute(query).read_all()))


def changes(location, first):
    return rows_of(pa.table(DeltaTable(location).load_cdf(starting_version=first).read_all()))


def txn(location, app_id, storage=None):
    return DeltaTable(location, storage_options=storage).transaction_version(app_id)


def write(location, rows, schema, mode="append", partition_by=None, properties=None, compression=None, storage=None, txn=None):
    arrow_schema = pa.schema(Schema.from_json(json.dumps(schema)).to_arrow())
    write_deltalake(
        location,
        table_of(rows, arrow_schema),
        mode=mode,
        partition_by=partition_by or None,
        configuration=properties,
        writer_properties=compression and WriterProperties(compression=compression),
        commit_properties=txn and CommitProperties(app_transactions=[Transaction(*each) for each in txn.items()]),
        storage_options=storage,
    )


def delete(location, where, storage=None):
    DeltaTable(location, storage_options=storage).delete(where)


def update(location, values, where, storage=None):
    DeltaTable(location, storage_options=storage).update(updates=values, predicate=where)


def optimize(location, storage=None):
    DeltaTable(location, storage_options=storage).optimize.compact()


def vacuum(location):
    return DeltaTable(location).vacuum(retention_hours=0, dry_run=False, enforce_retention_duration=False, full=True)


def checkpoint(location, storage=None):
    DeltaTable(location, storage_options=storage).create_checkpoint()


serve(read, changes, txn, write, delete, update, optimize, vacuum, checkpoint)
