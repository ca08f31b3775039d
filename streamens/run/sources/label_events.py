"""Rows from a source of labels, as events. None of them is ever a record."""

import pyarrow as pa
import pyarrow.compute as pc

from streamens.config.schema import Config
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.columns import column

KEPT_KINDS = pa.array(["withdrawal", "erasure"])


def as_label_events(table: pa.Table, config: Config, cells: Cells) -> pa.Table:
    """Mark each row as a label, unless it is a withdrawal or an erasure, or holds only feedback."""
    said = pc.utf8_lower(cells.texts(column(table, config.event))).fill_null("")
    has_label = cells.texts(column(table, config.label)).is_valid()
    has_feedback = cells.texts(column(table, config.anomaly.feedback)).is_valid()
    is_feedback = pc.or_(pc.and_not(has_feedback, has_label), pc.equal(said, "feedback"))
    kinds = pc.if_else(pc.is_in(said, KEPT_KINDS), said, pc.if_else(is_feedback, "feedback", "label"))
    if config.event in table.column_names:
        table = table.drop_columns(config.event)
    return table.append_column(config.event, kinds)
