import pytest

from streamens.config.loading import load_config
from streamens.errors import ConfigError
from streamens_connectors import kafka

OAUTH = {"mechanism": "OAUTHBEARER", "username": "a", "password_env": "B"}


def settings(**keys):
    return load_config(None, {"kafka": {"brokers": ["b:1"], "input": "t", **keys}}).kafka


@pytest.mark.parametrize(
    "name",
    [
        *["acks", "request.required.acks", "topic.request.required.acks", "enable_idempotence", "retries"],
        *[
            "isolation.level",
            "enable.auto.commit",
            "auto_offset_reset",
            "transactional.id",
            "group.instance.id",
        ],
    ],
)
def test_a_property_that_would_break_exactly_once_is_refused(name):
    with pytest.raises(ConfigError, match=f"{name} cannot be set here: exactly once"):
        settings(properties={name: 1})


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"properties": {"sasl.password": "hunter2"}}, r"\[kafka.sasl\]"),
        ({"properties": {"plugin.library.paths": "x"}}, "other code"),
        ({"properties": {"client": {"rack": "a"}}}, "in quotes"),
        ({"topic_settings": {"cleanup.policy": "delete"}}, "cleanup.policy cannot"),
        ({"output_format": "avro"}, "needs a .kafka.registry"),
        ({"envelope": "a..b"}, "envelope"),
        ({"registry": {"url": "https://key:hunter2@host"}}, "no name or password"),
        ({"registry": {"url": "https://host", "username": "key"}}, "together"),
        ({"sasl": OAUTH}, "one of token_url and token_callback"),
        ({"sasl": OAUTH | {"token_callback": "m:f"}}, "takes no username"),
        ({"sasl": OAUTH | {"mechanism": "PLAIN", "token_url": "https://host"}}, "OAUTHBEARER"),
        ({"sasl": {"password_env": "B"}}, "set username"),
    ],
)
def test_a_mistake_is_named_and_no_secret_is(keys, cause):
    with pytest.raises(ConfigError, match=cause) as raised:
        settings(**keys)
    assert "hunter2" not in str(raised.value)


def test_the_default_client_is_confluent_s_if_that_is_installed(monkeypatch):
    assert kafka.client_name(settings().client) == "confluent-kafka"
    monkeypatch.setattr(kafka, "find_spec", lambda name: None)
    assert kafka.client_name(settings().client) == "kafka-python"
