import pytest

from tests.contract.streams import engine_for, feed

CASES = [
    ("email", "Ann.Lee+77@Example.org", {"email.domain": "example.org", "email.shape": "a.a+9"}),
    ("buyerEmail", "no address", {"buyerEmail.domain": None}),
    ("url", "https://me@Shop.example:8443/a?b=c.d", {"url.host": "shop.example"}),
    ("referrer", "shop.example/a", {"referrer.host": "shop.example"}),
    ("ip", "192.0.2.41", {"ip.network": "192.0.2.0/24"}),
    ("client_ip", "2001:db8:7::1", {"client_ip.network": "2001:db8:7::/48"}),
    ("ip", 48646, {"ip.network": None}),
]


@pytest.mark.parametrize(("field", "cell", "parts"), CASES)
def test_an_address_gives_its_parts_as_fields(field, cell, parts):
    engine = engine_for({"label": "y", "keep": [*parts]})
    engine.check_fields([field, "y"])
    [taken] = feed(engine, [{field: cell}]).table.to_pylist()
    assert parts.items() <= taken.items() & engine.score_one({field: cell}, 0).items()


def test_addresses_that_have_not_yet_repeated_are_still_categories():
    engine = engine_for({"label": "y"})
    feed(engine, [{"contact": f"someone{row}@example.org"} for row in range(500)])
    assert [field.kind for field in engine.status().fields] == ["category"]
