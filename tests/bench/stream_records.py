"""The stream workload's records, and the Kafka clients that fill and read its topic. It is for a child process."""

import time
from pathlib import Path

import pyarrow.parquet as pq
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic  # type: ignore[attr-defined]

from duckdb_job import connect, quote

RECORD_BYTES = 200
BATCH = 10_000
TIMEOUT_SECONDS = 120


def generate(file: Path, records: int) -> None:
    """Updates to orders. One in twenty is late and one in fifty is a delete. No two have the same time."""
    orders = max(records * 3 // 10, 1)
    unpadded = f"""SELECT md5((hash(i, 1) % {orders})::VARCHAR)[:16] AS order_id,
        'customer-' || hash(i, 2) % 100000 AS customer, 'C' || hash(i, 3) % 50 AS country,
        hash(i, 4) % 50 = 0 AS deleted, '' AS note, (hash(i, 5) % 20)::INT AS quantity,
        (hash(i, 6) % 100000)::BIGINT AS amount_cents, (hash(i, 7) % 400)::DOUBLE / 4 AS weight_kg,
        1705276800000 + 2 * i - if(hash(i, 8) % 20 = 0, 200001, 0) AS ts FROM range({records}) AS numbers(i)"""
    padding = f"(md5(ts::VARCHAR) || md5(order_id))[:{RECORD_BYTES} - strlen(to_json(orders)::VARCHAR)]"
    with connect(2) as db:
        db.execute("SET preserve_insertion_order = true")
        db.execute(f"COPY (SELECT * REPLACE ({padding} AS note) FROM ({unpadded}) AS orders) TO {quote(file)}")


def client_config(address: str) -> dict[str, str | int | float | bool]:
    return {"bootstrap.servers": address, "enable.metrics.push": False, "log_level": 2}


def fill(address: str, topic: str, partitions: int, file: Path) -> int:
    """Makes the topic, and sends it the file's rows as JSON, keyed by order. Returns the bytes of the values."""
    admin = AdminClient(client_config(address))
    admin.create_topics([NewTopic(topic, partitions)])[topic].result(TIMEOUT_SECONDS)
    producer = Producer(client_config(address) | {"enable.idempotence": True, "linger.ms": 50})
    sent = 0
    with connect(1) as db:
        for batch in pq.ParquetFile(file).iter_batches(5 * BATCH):
            db.register("batch", batch)
            for key, value in db.sql("SELECT order_id, to_json(batch)::VARCHAR FROM batch").fetchall():
                producer.produce(topic, value, key)
                sent += len(value)
            if producer.flush(TIMEOUT_SECONDS) != 0:
                raise TimeoutError("the broker did not take the records")
    return sent


def consume(address: str, topic: str, partitions: int, records: int) -> tuple[float, float]:
    """Fetches the records, and does nothing with them. Returns the wall time and the CPU time."""
    wall, cpu = time.perf_counter(), time.process_time()
    # By default a consumer whose queue has filled waits for a second.
    settings = {"group.id": "unused", "enable.auto.commit": False, "fetch.queue.backoff.ms": 5}
    consumer = Consumer(client_config(address) | settings)
    consumer.assign([TopicPartition(topic, partition, 0) for partition in range(partitions)])
    while records > 0:
        messages = consumer.consume(min(BATCH, records), TIMEOUT_SECONDS)
        if not messages or messages[-1].error():
            raise TimeoutError(f"{records} records did not arrive")
        records -= len(messages)
    times = time.perf_counter() - wall, time.process_time() - cpu
    consumer.close()
    return times
