"""Files and Kafka as bytes and Arrow batches. Private to streamens; no models here."""
