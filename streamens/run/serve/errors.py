"""How large a request may be, and why one gets no scores."""

from http import HTTPStatus
from typing import Any

MOST_HEADER_BYTES = 64 << 10
MOST_BODY_BYTES = 1 << 20
MOST_RECORDS = 1000
HEADER_SECONDS = 10  # from a new connection, or from a later request's first byte
BODY_SECONDS = 10  # from the end of the headers


class RequestError(Exception):
    def __init__(
        self, cause: str, field: str | None = None, status: HTTPStatus = HTTPStatus.UNPROCESSABLE_ENTITY
    ) -> None:
        super().__init__(cause)
        self.status, self.field = status, field
        self.index: int | None = None  # of the record, in a list

    def body(self) -> dict[str, Any]:
        return {"error": str(self), "field": self.field, "index": self.index}
