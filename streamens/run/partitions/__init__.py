"""A stream split by key as Kafka would split it, with one engine for each partition."""
