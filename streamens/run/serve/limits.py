"""How large a request may be. A record's own limits are those of every other input."""

MOST_HEADER_BYTES = 64 << 10
MOST_BODY_BYTES = 1 << 20
MOST_RECORDS = 1000
BODY_SECONDS = 10  # from the end of the headers
