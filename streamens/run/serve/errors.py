"""Why a request gets no scores."""

from http import HTTPStatus
from typing import Any


class RequestError(Exception):
    def __init__(
        self, cause: str, field: str | None = None, status: HTTPStatus = HTTPStatus.UNPROCESSABLE_ENTITY
    ) -> None:
        super().__init__(cause)
        self.status, self.field = status, field
        self.index: int | None = None  # of the record, in a list

    def body(self) -> dict[str, Any]:
        return {"error": str(self), "field": self.field, "index": self.index}
