"""Real Kafka brokers on loopback.

def test_clicks_arrive(kafka, new_table):
    topic = kafka.create_topic(partitions=2)
    table = new_table(**stream_parts(kafka.stream_config(topic)))
    kafka.produce(topic, events(days_ago(1)))  # Dicts become JSON, and go to the partitions in turn.
    kafka.produce(topic, [Message(b"{broken", key="k", partition=1, headers={"h": "v"}, timestamp=1000)])
    with kafka.transaction(abort=True) as produce:
        produce(topic, [event(days_ago(1))])

The `kafka` fixture is shared. A test that kills or freezes a broker starts its own with `own_kafka()`.
"""

import itertools
import json
import logging
import socket
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
    OffsetSpec,
)

from api import wait_until
from servers import ROOT, Process, free_port

TIMEOUT = 60
numbers = itertools.count()


@dataclass
class Message:
    """The value and the key may each be bytes, text, None, or anything that becomes JSON."""

    value: object
    key: object = None
    partition: int | None = None  # By default, by the key's hash, or in turn if there is no key.
    headers: dict | list | None = None
    timestamp: int = 0  # Epoch milliseconds; 0 is now.


def encode(value):
    return value if value is None or isinstance(value, bytes | str) else json.dumps(value)


def stream_config(address, topic, settings=None):
    """One stream's settings. It reads from the start, and commits every second."""
    return {
        "streamType": "kafka",
        "stream.kafka.broker.list": address,
        "stream.kafka.topic.name": topic,
        "stream.kafka.decoder.class.name": "org.apache.pinot.plugin.inputformat.json.JSONMessageDecoder",
        "stream.kafka.consumer.prop.auto.offset.reset": "smallest",
        "stream.commit.interval": "1s",
        **(settings or {}),
    }


def stream_parts(*streams, **ingestion):
    """The arguments of make_config or new_table for a table that reads these streams."""
    return {
        "tableType": "REALTIME",
        "ingestionConfig": {"streamIngestionConfig": {"streamConfigMaps": list(streams)}, **ingestion},
    }


def results(futures):
    return [future.result(TIMEOUT) for future in futures.values()]


class Kafka(Process):
    """One broker. `listeners` names more protocols, whose addresses are then in `addresses`."""

    def __init__(self, folder, properties=None, listeners=(), join=None, wait=True):
        self.folder = folder
        self.port = free_port()
        self.id = self.port if join else 1
        self.address = f"127.0.0.1:{self.port}"
        self.addresses = {protocol: f"127.0.0.1:{free_port()}" for protocol in listeners}
        self.variables = [
            "KAFKA_PROPERTIES=" + "\n".join(f"{key}={value}" for key, value in (properties or {}).items()),
            "KAFKA_LISTENERS=" + ",".join(f"{protocol}://{address}" for protocol, address in self.addresses.items()),
            f"KAFKA_JOIN={join.folder if join else ''}",
        ]
        self.client_config = {
            "bootstrap.servers": self.address,
            "reconnect.backoff.max.ms": 200,
            "enable.metrics.push": False,
            "logger": logging.getLogger("kafka"),
        }
        self.start(wait)

    def start(self, wait=True):
        """Also after `kill`, with the same data and port."""
        command = ["env", *self.variables, ROOT / "scripts" / "service", "kafka", self.port, self.folder]
        super().__init__(command, self.folder / f"kafka-{next(numbers)}.log")
        self.admin = self.producer = None
        if wait:
            self.wait_until_serving()

    def restart(self):
        self.kill()
        self.start()

    def wait_until_serving(self):
        self.wait_until(self.is_listening, "Kafka listens", timeout=300)
        self.admin = AdminClient(self.client_config)
        self.wait_until(lambda: self.id in self.admin.list_topics(timeout=TIMEOUT).brokers, "Kafka serves")

    def is_listening(self):
        with socket.socket() as connection:
            return connection.connect_ex(("127.0.0.1", self.port)) == 0

    def kill(self):
        # Its port may go to another server, which these clients must not call.
        self.admin = self.producer = None
        super().kill()

    def stream_config(self, topic, settings=None):
        return stream_config(self.address, topic, settings)

    def create_topic(self, name=None, partitions=1, config=None, brokers=None):
        """Returns its name. `brokers` gives the Kafka that holds each partition."""
        name = name or f"topic{next(numbers):04}"
        partitions = len(brokers) if brokers else partitions
        placement = {"replica_assignment": [[broker.id] for broker in brokers]} if brokers else {}
        results(self.admin.create_topics([NewTopic(name, partitions, config=config or {}, **placement)]))
        self.wait_for_partitions(name, partitions)
        return name

    def grow_topic(self, topic, partitions):
        results(self.admin.create_partitions([NewPartitions(topic, partitions)]))
        self.wait_for_partitions(topic, partitions)

    def delete_topic(self, topic):
        results(self.admin.delete_topics([topic]))
        self.wait_for_partitions(topic, 0)

    def delete_records(self, topic, before, partition=0):
        results(self.admin.delete_records([TopicPartition(topic, partition, before)]))

    def partition_count(self, topic):
        return len(self.admin.list_topics(topic, timeout=TIMEOUT).topics[topic].partitions)

    def configure_topic(self, topic, settings):
        entries = [ConfigEntry(*each, incremental_operation=AlterConfigOpType.SET) for each in settings.items()]
        results(self.admin.incremental_alter_configs([ConfigResource("topic", topic, incremental_configs=entries)]))
        wait_until(lambda: self.topic_settings(topic).items() >= settings.items(), f"{topic} has {settings}")

    def topic_settings(self, topic):
        [entries] = results(self.admin.describe_configs([ConfigResource("topic", topic)]))
        return {name: entry.value for name, entry in entries.items()}

    def end_offsets(self, topic):
        """In the order of the partitions."""
        return self.offsets(topic, OffsetSpec.latest())

    def start_offsets(self, topic):
        return self.offsets(topic, OffsetSpec.earliest())

    def offsets(self, topic, which):
        wanted = [TopicPartition(topic, partition) for partition in range(self.partition_count(topic))]
        found = self.admin.list_offsets(dict.fromkeys(wanted, which)) if wanted else {}
        return [found[partition].result(TIMEOUT).offset for partition in wanted]

    def wait_for_partitions(self, topic, count):
        def are_led():
            try:
                return len(self.end_offsets(topic)) == count
            except KafkaException:
                return False

        wait_until(are_led, f"{topic} has {count} partitions")
        self.producer = None  # It remembers the topic as it was.

    def consume(self, topic):
        """All that the topic holds now. It must have had no transaction."""
        spans = zip(self.start_offsets(topic), self.end_offsets(topic), strict=True)
        ends = {partition: end for partition, (start, end) in enumerate(spans) if end > start}
        consumer = Consumer(self.client_config | {"group.id": "unused", "enable.auto.commit": False})
        consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in ends])
        messages = []

        def has_all():
            while ends and (message := consumer.poll(0.1)) is not None:
                assert message.error() is None
                messages.append(message)
                if message.offset() + 1 == ends.get(message.partition()):
                    del ends[message.partition()]
            return not ends

        try:
            wait_until(has_all, f"{topic} is read")
        finally:
            consumer.close()
        return messages

    def new_producer(self, config=None):
        return Producer(self.client_config | {"enable.idempotence": True} | (config or {}))

    def produce(self, topic, messages, partition=None, producer=None):
        """Takes values or Messages, and returns when the broker has them all."""
        if producer is None:
            if self.producer is None:
                self.producer = self.new_producer()
            producer = self.producer
        errors = []
        partitions = cache(lambda: len(producer.list_topics(topic, timeout=TIMEOUT).topics[topic].partitions))
        for number, given in enumerate(messages):
            message = given if isinstance(given, Message) else Message(given)
            chosen = partition if message.partition is None else message.partition
            if chosen is None:
                chosen = number % partitions() if message.key is None else -1
            if number % 50_000 == 49_999:
                producer.flush(TIMEOUT)
            producer.produce(
                topic,
                encode(message.value),
                encode(message.key),
                partition=chosen,
                timestamp=message.timestamp,
                headers=message.headers or [],
                on_delivery=lambda error, _: error and errors.append(error),
            )
        assert (producer.flush(TIMEOUT), errors) == (0, [])

    @contextmanager
    def transaction(self, abort=False):
        """Yields a function like `produce`. The transaction is open until the block ends."""
        producer = self.new_producer({"transactional.id": f"transaction{next(numbers)}"})
        producer.init_transactions(TIMEOUT)
        producer.begin_transaction()
        yield partial(self.produce, producer=producer)
        (producer.abort_transaction if abort else producer.commit_transaction)(TIMEOUT)
