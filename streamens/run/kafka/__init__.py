"""The Kafka daemon: one pipeline for each partition, and each result exactly once."""
