"""What the Python judges share: the request loop, and Arrow values to and from the JSON form of `delta scan`."""

import base64
import datetime
import decimal
import json
import math
import sys

import pyarrow as pa

T = pa.types
EPOCH = datetime.datetime(1970, 1, 1)
MICROS = {"s": 10**6, "ms": 1000, "us": 1}


def is_text(kind):
    return T.is_string(kind) or T.is_large_string(kind) or T.is_string_view(kind)


def to_json(scalar):
    kind = scalar.type
    if not scalar.is_valid:
        return None
    if T.is_dictionary(kind):
        return to_json(scalar.value)
    if T.is_struct(kind):
        return {field.name: to_json(scalar[i]) for i, field in enumerate(kind)}
    if T.is_map(kind):
        pairs = [(to_json(entry[0]), to_json(entry[1])) for entry in scalar.values]
        return dict(pairs) if is_text(kind.key_type) else [{"key": k, "value": v} for k, v in pairs]
    if T.is_nested(kind):
        return [to_json(item) for item in scalar.values]
    if T.is_timestamp(kind):
        micros = scalar.value // 1000 if kind.unit == "ns" else scalar.value * MICROS[kind.unit]
        moment = EPOCH + datetime.timedelta(microseconds=micros)
        return moment.isoformat(timespec="microseconds") + ("Z" if kind.tz else "")
    value = scalar.as_py()
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if isinstance(value, decimal.Decimal):
        return format(value, "f")
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, datetime.date) else value


def from_json(value, kind):
    if value is None:
        return None
    if T.is_struct(kind):
        return {field.name: from_json(value.get(field.name), field.type) for field in kind}
    if T.is_map(kind):
        pairs = value.items() if isinstance(value, dict) else [(e["key"], e["value"]) for e in value]
        return [(from_json(k, kind.key_type), from_json(v, kind.item_type)) for k, v in pairs]
    if T.is_nested(kind):
        return [from_json(item, kind.value_type) for item in value]
    if T.is_timestamp(kind):
        return (datetime.datetime.fromisoformat(value.rstrip("Z")) - EPOCH) // datetime.timedelta(microseconds=1)
    if T.is_date(kind):
        return datetime.date.fromisoformat(value)
    if T.is_decimal(kind):
        return decimal.Decimal(value)
    if T.is_binary(kind):
        return base64.b64decode(value)
    return float(value) if T.is_floating(kind) else value


def column_to_json(column):
    if T.is_integer(column.type) or is_text(column.type):
        return column.to_pylist()
    return [to_json(scalar) for scalar in column]


def rows_of(table):
    return [dict(zip(table.column_names, row)) for row in zip(*map(column_to_json, table.columns))]


def table_of(rows, schema):
    return pa.Table.from_pylist([from_json(row, pa.struct(list(schema))) for row in rows], schema)


def serve(*operations):
    by_name = {operation.__name__: operation for operation in operations}
    for line in sys.stdin:
        request = json.loads(line)
        try:
            reply = {"result": by_name[request.pop("op")](**request)}
        except BaseException as error:  # A panic in Rust is no Exception.
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), flush=True)
