"""The scoring service: answers over HTTP, from a checkpoint, a daemon's models or its own."""
