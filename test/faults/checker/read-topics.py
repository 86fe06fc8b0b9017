"""Copies the committed records of topics to <folder>/<topic>.tsv, as librdkafka reads them."""

import sys
import time

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition

PATIENCE_SECONDS = 60

brokers, folder, *topics = sys.argv[1:]


def consumer(isolation):
    return Consumer(
        {
            "bootstrap.servers": brokers,
            "group.id": "checker",
            "isolation.level": isolation,
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "enable.metrics.push": False,
            "check.crcs": True,
            "fetch.queue.backoff.ms": 10,
        }
    )


def high_watermarks(topic):
    client = consumer("read_uncommitted")
    partitions = client.list_topics(topic, PATIENCE_SECONDS).topics[topic].partitions
    ends = {p: client.get_watermark_offsets(TopicPartition(topic, p), PATIENCE_SECONDS)[1] for p in partitions}
    client.close()
    return ends


def copy(topic, out):
    # Reading to the high watermark, not the last stable offset, makes a transaction that hangs a failure.
    unread = high_watermarks(topic)
    client = consumer("read_committed")
    client.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in unread])
    heard_at = time.monotonic()
    while unread:
        for message in client.consume(10_000, 0.2):
            heard_at = time.monotonic()
            error, partition = message.error(), message.partition()
            if error is None:
                out.write(b"%d\t%s\t%s\n" % (partition, message.key(), message.value() or b"null"))
            elif error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            elif message.offset() >= unread.get(partition, 0):
                unread.pop(partition, None)
        if time.monotonic() - heard_at > PATIENCE_SECONDS:
            sys.exit(f"{topic} cannot be read to these ends, so a transaction is still open: {unread}")
    client.close()


for topic in topics:
    with open(f"{folder}/{topic}.tsv", "wb") as out:
        copy(topic, out)
