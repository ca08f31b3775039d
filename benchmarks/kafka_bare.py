"""The yardstick of kafka_speed: copy one topic to another in transactions, and do nothing else.

Each loop uses its library directly, with the daemon's batch sizes and compression.
"""

import gc
import sys

from streamens_connectors.kafka.interface import MOST_MESSAGES_A_POLL, RETRY_BACKOFF_MS


def copy_with_kafka_python(address, source, target, group):
    from kafka import KafkaConsumer, KafkaProducer
    from kafka.structs import OffsetAndMetadata

    common = {"bootstrap_servers": address, "metrics_enabled": False, "retry_backoff_ms": RETRY_BACKOFF_MS}
    reading = {
        "enable_auto_commit": False,
        "auto_offset_reset": "earliest",
        "isolation_level": "read_committed",
    }
    consumer = KafkaConsumer(source, group_id=group, **reading, **common)
    writing = {"batch_size": 256 * 1024, "linger_ms": 1000, "compression_type": "lz4"}
    producer = KafkaProducer(transactional_id=group, **writing, **common)
    producer.init_transactions()
    while True:
        if polled := consumer.poll(1000, max_records=MOST_MESSAGES_A_POLL):
            producer.begin_transaction()
            for records in polled.values():
                for record in records:
                    producer.send(target, record.value, record.key, None, record.partition)
            producer.flush()
            offsets = {each: OffsetAndMetadata(records[-1].offset + 1) for each, records in polled.items()}
            producer.send_offsets_to_transaction(offsets, consumer.group_metadata())
            producer.commit_transaction()


def copy_with_confluent(address, source, target, group):
    from confluent_kafka import Consumer, Producer

    common = {
        "bootstrap.servers": address,
        "retry.backoff.ms": RETRY_BACKOFF_MS,
        "socket.nagle.disable": True,
    }
    reading = {"enable.auto.commit": False, "auto.offset.reset": "earliest", "fetch.queue.backoff.ms": 10}
    consumer = Consumer({"group.id": group, **reading, **common})
    consumer.subscribe([source])
    producer = Producer({"transactional.id": group, "compression.type": "lz4", **common})
    producer.init_transactions()
    while True:
        if messages := consumer.consume(MOST_MESSAGES_A_POLL, 0.05):
            producer.begin_transaction()
            for message in messages:
                producer.produce(target, message.value(), message.key(), message.partition())
            offsets = consumer.position(consumer.assignment())
            producer.send_offsets_to_transaction(offsets, consumer.consumer_group_metadata())
            producer.commit_transaction()


if __name__ == "__main__":
    gc.set_threshold(100_000)  # as the daemon does
    {"kafka-python": copy_with_kafka_python, "confluent-kafka": copy_with_confluent}[sys.argv[1]](
        *sys.argv[2:]
    )
