"""How large input may be. Each limit is above real use, and keeps one record from exhausting memory."""

MAX_RECORD_BYTES = 4 * 2**20  # a message or a line: four times what a Kafka broker accepts by default
MAX_FIELDS = 2000  # in a record, and in a stream
MAX_NAME_LENGTH = 1000  # characters in a field's name, with the path to it
MAX_DEPTH = 32  # objects and lists inside one another
MAX_LINES_IN_ROW = 1000  # past this, a CSV row's open quote is taken for a mistake
MAX_CELLS = 2**21  # in one batch; records that share few fields make a table of mostly empty cells

TOO_LARGE = f"longer than the limit of {MAX_RECORD_BYTES // 2**20} MiB"
