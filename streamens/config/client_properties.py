"""Which of a client library's own properties `kafka.properties` may set."""

import re
from collections.abc import Mapping

# By why they are refused. Both libraries' names, and librdkafka's aliases.
REFUSED = {
    "exactly once depends on it": (
        r"(request\.required\.)?acks|enable\.idempotence|enable\.gapless\.guarantee|transactional\.id"
        r"|isolation\.level|(enable\.)?auto\.commit\..*|enable\.auto\..*|auto\.offset\.reset|offset\.store\..*"
        r"|(message\.send\.max\.)?retries|max\.in\.flight.*|queuing\.strategy|delivery\.report\.only\.error"
        r"|group\.(instance\.id|protocol.*|remote\.assignor)|partition\.assignment\.strategy"
        r"|enable\.partition\.eof|allow\.auto\.create\.topics|check\.crcs|queue\.buffering\.max\.messages"
    ),
    "it follows from kafka.session_timeout": (
        r"(session|transaction|message|delivery)\.timeout\.ms|heartbeat\.interval\.ms|max\.poll\.interval\.ms"
    ),
    "set kafka.brokers": r"bootstrap\.servers|metadata\.broker\.list",
    "set kafka.group": r"group\.id",
    "set kafka.compression": r"compression\.(type|codec)",
    "use [kafka.tls] and [kafka.sasl], which keep secrets out of this file": (
        r"(ssl|sasl|security|enable\.ssl|enable\.sasl|oauth)\..*"
    ),
    "it would run other code, or log what is sent": (
        r"plugin\..*|interceptors|debug|logger|test\..*|default\.topic\.config|kafka\.client|selector"
        r"|.*(serializer|partitioner|\.cb|\.callback|\.reporters)|on\.(commit|delivery)"
    ),
}


def check_properties(properties: Mapping[str, object]) -> None:
    for name, value in properties.items():
        if isinstance(value, Mapping):
            raise ValueError('properties: put a name with dots in quotes, as in "client.rack" = "a"')
        if not isinstance(value, str | int | float):
            raise ValueError(f"properties: {name} must be text, a number, true or false")
        dotted = name.replace("_", ".").lower()
        for reason, pattern in REFUSED.items():
            # librdkafka takes a topic's property with this prefix too.
            if re.fullmatch(rf"(topic\.)?({pattern})", dotted):
                raise ValueError(f"properties: {name} cannot be set here: {reason}")
