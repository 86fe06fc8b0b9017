"""Answers each line of JSON with what fastavro, or Confluent's Python client, makes of it.

Values are written as Python expressions, so that nothing of Millrace's stands between a test and its judge.
"""
import datetime, io, json, sys
from decimal import Decimal, getcontext
from uuid import UUID

import fastavro
from fastavro.schema import fingerprint, to_parsing_canonical_form

getcontext().prec = 100
NAMES = {**vars(datetime), "Decimal": Decimal, "UUID": UUID, "UTC": datetime.timezone.utc, "inf": float("inf")}


def value_of(text):
    return eval(text, dict(NAMES))


def write(schema, value):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, value_of(value))
    return out.getvalue().hex()


def resolves_to(writer, reader, data, value):
    read = fastavro.schemaless_reader(io.BytesIO(bytes.fromhex(data)), writer, reader)
    return read == value_of(value) or repr(read)


def write_container(schema, values, codec):
    out = io.BytesIO()
    fastavro.writer(out, schema, value_of(values), codec=codec, sync_interval=200)
    return out.getvalue().hex()


def container_holds(data, values):
    read = list(fastavro.reader(io.BytesIO(bytes.fromhex(data))))
    return read == value_of(values) or repr(read)


def crc64(schema):
    return fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO")


def confluent(url, topic, kind, schema=None, value=None, data=None):
    from confluent_kafka.schema_registry import SchemaRegistryClient, avro, json_schema
    from confluent_kafka.serialization import MessageField, SerializationContext

    client = SchemaRegistryClient({"url": url})
    context = SerializationContext(topic, MessageField.VALUE)
    if data is None:
        text = json.dumps(schema)
        serialize = avro.AvroSerializer(client, text) if kind == "avro" else json_schema.JSONSerializer(text, client)
        return serialize(value_of(value), context).hex()
    deserialize = avro.AvroDeserializer(client) if kind == "avro" else json_schema.JSONDeserializer(None, schema_registry_client=client)
    read = deserialize(bytes.fromhex(data), context)
    return read == value_of(value) or repr(read)


for line in sys.stdin:
    request = json.loads(line)
    try:
        reply = {"result": globals()[request.pop("op")](**request)}
    except Exception as error:
        reply = {"error": repr(error)}
    print(json.dumps(reply), flush=True)
