"""A copy of the model that stands still, so that it can be questioned after a batch has gone by."""

from copy import deepcopy
from typing import Any

from streamens.models.model import Model
from streamens.stream.pending import Pending, PendingColumn


def frozen(model: Model, pending: Pending) -> Model:
    """It only ever scores, so the records that wait for labels are left out."""
    blank = Pending(0)
    copies: dict[int, Any] = {id(pending): blank, id(model.schema.layout): model.schema.layout}
    for owner in (model, *model.components().values()):
        for column in getattr(owner, "__dict__", {}).values():
            if isinstance(column, PendingColumn):
                copies[id(column.values)] = column.values[: blank.slots].copy()
    return deepcopy(model, copies)
