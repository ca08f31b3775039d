"""The scoring service: answers over HTTP, from models that it never teaches."""
