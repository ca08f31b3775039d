"""`streamens rules`: rules found on the earlier records of a source, and measured on the later."""
