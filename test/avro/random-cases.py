"""Makes random schemas and values, and says what fastavro writes, and what it reads under a changed schema."""

import io
import itertools
import json
import random
import struct
import sys

import fastavro

pick = random.choice
numbers = itertools.count()
PROMOTED = {"int": ["long", "double"], "long": ["double"], "float": ["double"], "string": ["bytes"]}
WIDTHS = {"int": 1, "long": 2, "float": 3, "double": 4}
DEFAULTS = [("long", 2**62 + 1), ("string", "é"), (["null", "int"], None), ({"type": "array", "items": "int"}, [1])]


def whole(bits):
    size = 2 ** random.randrange(bits)
    return pick([size - 1, -size, random.randrange(-size, size)])


def text():
    return "".join(random.choices("a\0é\ufeff\ufffd😀", k=pick([0, 1, 3, 70])))


SCALARS = {
    "null": lambda: None,
    "boolean": lambda: pick([True, False]),
    "int": lambda: whole(32),
    "long": lambda: whole(64),
    "float": lambda: struct.unpack("f", struct.pack("f", random.gauss(0, 1e9)))[0],
    "double": lambda: random.gauss(0, 1) * 10.0 ** random.randrange(-300, 300),
    "string": text,
    "bytes": lambda: random.randbytes(pick([0, 1, 200])),
}


def kind_of(schema):
    return "union" if isinstance(schema, list) else schema if isinstance(schema, str) else schema["type"]


def branch_name(schema):
    return schema["name"] if isinstance(schema, dict) and "name" in schema else kind_of(schema)


def schema_of(depth):
    name = f"a.b.T{next(numbers)}"
    kind = pick(["record", "record", "array", "map", "union", "enum", "fixed", "scalar"]) if depth else "scalar"
    if kind == "record":
        fields = [{"name": f"f{at}", "type": schema_of(depth - 1)} for at in range(random.randrange(5))]
        return {"type": kind, "name": name, "fields": fields}
    if kind == "union":
        branches = [schema_of(depth - 1) for _ in range(random.randrange(4))] + [pick(["null", "long"])]
        # Not both string and bytes: fastavro would promote one to the other.
        slot = lambda each: "string" if each == "bytes" else branch_name(each)
        return list({slot(each): each for each in branches if kind_of(each) != "union"}.values())
    if kind in ("array", "map"):
        return {"type": kind, "items" if kind == "array" else "values": schema_of(depth - 1)}
    if kind == "enum":
        return {"type": kind, "name": name, "symbols": ["A", "B", "C"]}
    return {"type": kind, "name": name, "size": pick([1, 5])} if kind == "fixed" else pick(list(SCALARS))


def value_of(schema):
    kind = kind_of(schema)
    if kind == "record":
        return {field["name"]: value_of(field["type"]) for field in schema["fields"]}
    if kind == "union":
        branch = pick(schema)
        return (branch_name(branch), value_of(branch))
    if kind == "array":
        return [value_of(schema["items"]) for _ in range(random.randrange(4))]
    if kind == "map":
        return {key: value_of(schema["values"]) for key in ["__proto__", "a", "é"] if random.random() < 0.5}
    if kind == "enum":
        return pick(schema["symbols"])
    return random.randbytes(schema["size"]) if kind == "fixed" else SCALARS[kind]()


def changed(schema, in_union=False):
    kind = kind_of(schema)
    if kind == "record":
        kept = [field for field in schema["fields"] if random.random() < 0.8]
        names = lambda old: pick([{"name": old}, {"name": f"new_{old}", "aliases": [old]}])
        fields = [{**names(field["name"]), "type": changed(field["type"])} for field in kept]
        added, default = pick(DEFAULTS)
        fields.append({"name": "added", "type": added, "default": default})
        return {**schema, "fields": random.sample(fields, len(fields))}
    if kind == "union":
        # Narrowest first, since fastavro takes the first branch that a promotion reaches, and Java the closest.
        return sorted((changed(each, True) for each in schema), key=lambda each: WIDTHS.get(kind_of(each), 0))
    if kind in ("array", "map"):
        part = "items" if kind == "array" else "values"
        return {**schema, part: changed(schema[part])}
    if kind == "enum":
        return {**schema, "symbols": ["C", "Z", "A"], "default": "Z"}
    if in_union or kind in ("fixed", "null"):
        return schema
    return pick([schema, ["null", schema], *PROMOTED.get(kind, [])])


def plain(value):
    """As JSON that loses nothing. A whole number that a double holds is given as that double, as JavaScript has an int."""
    if isinstance(value, dict):
        return sorted([key, plain(item)] for key, item in value.items())
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, bytes):
        return f"0x{value.hex()}"
    if value is None or isinstance(value, (bool, str)):
        return value
    return struct.pack(">d", value).hex() if float(value) == value else str(value)


def case():
    writer = schema_of(4)
    reader = changed(writer)
    out = io.BytesIO()
    fastavro.schemaless_writer(out, writer, value_of(writer))
    read = lambda schema: plain(fastavro.schemaless_reader(io.BytesIO(out.getvalue()), writer, schema))
    schemas = {"writer": json.dumps(writer), "reader": json.dumps(reader)}
    return {**schemas, "data": out.getvalue().hex(), "written": read(None), "resolved": read(reader)}


for line in sys.stdin:
    request = json.loads(line)
    random.seed(request["seed"])
    print(json.dumps({"result": [case() for _ in range(request["count"])]}), flush=True)
