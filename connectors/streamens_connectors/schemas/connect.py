"""The types that Kafka Connect and Debezium name in a schema, and send as integers or bytes."""

from base64 import b64decode
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from streamens_connectors.schemas.layout import Kind

DATES = ("io.debezium.time.Date", "org.apache.kafka.connect.data.Date")
DECIMAL, VARIABLE_DECIMAL = "org.apache.kafka.connect.data.Decimal", "io.debezium.data.VariableScaleDecimal"
# A timestamp needs no conversion: the size of a number tells its unit.
TIMESTAMPS = tuple(f"io.debezium.time.{unit}Timestamp" for unit in ("", "Micro", "Nano", "Zoned"))
KINDS: dict[str, Kind] = {
    **dict.fromkeys([*DATES, *TIMESTAMPS], "time"),
    **dict.fromkeys([DECIMAL, VARIABLE_DECIMAL], "number"),
}
MOST_DECIMAL_BYTES = 1000  # converting takes quadratic time


def converted(name: str, value: Any, parameters: Any = None) -> Any:
    """A value of the named type as a date or a number, or None if it cannot be one."""
    try:
        if name in DATES:
            return date(1970, 1, 1) + timedelta(days=value)
        if name == VARIABLE_DECIMAL:
            return _decimal(value["value"], value["scale"])
        if name == DECIMAL and isinstance(value, str | bytes):  # with decimal.format=NUMERIC it is a number
            return _decimal(value, parameters["scale"])
    except (ArithmeticError, KeyError, TypeError, ValueError):
        return None
    return value


def _decimal(unscaled: str | bytes, scale: str | int) -> Decimal | None:
    digits = b64decode(unscaled, validate=True) if isinstance(unscaled, str) else unscaled
    if len(digits) > MOST_DECIMAL_BYTES:
        return None
    return Decimal(int.from_bytes(digits, signed=True)).scaleb(-int(scale))


def by_shape(value: Any) -> Any:
    """With no schema, only a variable-scale decimal shows what it is."""
    if isinstance(value, list):
        return [*map(by_shape, value)]
    if not isinstance(value, dict):
        return value
    is_decimal = value.keys() == {"scale", "value"} and type(value["scale"]) is int
    if is_decimal and isinstance(value["value"], str):
        return converted(VARIABLE_DECIMAL, value)
    return {name: by_shape(each) for name, each in value.items()}


def by_own_schema(schema: Any, value: Any) -> Any:
    """The `payload` of Connect's JSON, converted as the `schema` beside it says."""
    if value is None or not isinstance(schema, dict):
        return value
    if (name := str(schema.get("name"))) in KINDS:
        return converted(name, value, schema.get("parameters"))
    if isinstance(value, list):
        return [by_own_schema(schema.get("items"), each) for each in value]
    if isinstance(value, dict) and isinstance(schema.get("fields"), list):
        fields = {str(each.get("field")): each for each in schema["fields"] if isinstance(each, dict)}
        return {name: by_own_schema(fields.get(name), each) for name, each in value.items()}
    return value
