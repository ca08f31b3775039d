import random

import numpy as np
import pyarrow as pa
import pytest

from streamens.anomaly.rules import Rules
from streamens.config.rules import RuleSettings, WindowSettings
from streamens.config.schema import Config
from streamens.errors import ConfigError
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.columns import TableColumns

TABLE = pa.table(
    {
        "amount": ["6000", "10", None, "oops"],
        "limit": [6000.0, 20.0, 1.0, None],
        "country": [" US ", "FR", "FR", None],
        "vip": [True, False, None, True],
        "user.age": [30, 17, 65, 18],
        "Flow `Bytes`/s": [1, 2, 3, 4],
        "path": ["/admin/x", "/it's.php", None, "C:\\temp"],
        "card": ["12345678901234567890", "12345678901234567891", "1.0", "1"],
    }
)


def rules(when, **settings):
    return Rules(Config(rules={"big": RuleSettings(when)}, **settings))


def cells(table):
    return TableColumns(table, Cells(Config().fields))


def spelt(verdicts):
    return "".join("?" if np.isnan(verdict) else str(int(verdict)) for verdict in verdicts)


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ("amount > 5000", "10??"),
        ('amount > 5000 and country != "US"', "00??"),
        ("amount > 5000 AND country == 'US'", "100?"),
        ("amount > 5000 or country == 'FR'", "111?"),
        ("not amount > 5000", "01??"),
        ("vip or vip and false", "10?1"),
        ("amount != 10", "10?1"),
        ("amount == limit", "10??"),
        ("limit == amount * 2", "01??"),
        ("6e3 == amount", "10?0"),
        ("amount is missing", "0010"),
        ("amount + 0 is not missing", "1100"),
        ("country in ['FR', 'DE',]", "011?"),
        ("country not in ('FR')", "100?"),
        ("amount in [10, 'oops', -1]", "01?1"),
        ("18 <= user.age < 65", "1001"),
        ("2 + `Flow ``Bytes``/s` * 2 - 1 - 1 == 6", "0010"),
        ("abs(-user.age) % 2 == 1", "0110"),
        ("limit / 0 > 1_000", "111?"),
        ("(user.age > 17) + (limit > 10) >= 2", "100?"),
        ("vip == true", "10?1"),
        ("starts_with(path, '/admin') or\n ends_with(path, '''s.php')", "11?0"),
        ("contains(path, '\\temp')", "00?1"),
        ("card == '12345678901234567891'", "0100"),
        ("card == '1'", "0011"),
        ("absent > 1", "????"),
    ],
)
def test_verdicts(when, expected):
    assert spelt(rules(when).evaluate(cells(TABLE))[:, 0]) == expected
    assert spelt(rules(when).evaluate(cells(TABLE.slice(2)))[:, 0]) == expected[2:]
    assert rules(when).evaluate(cells(TABLE.slice(0, 0))).shape == (0, 1)


@pytest.mark.parametrize(
    ("when", "character", "cause"),
    [
        ("", 1, "found the end"),
        ("amount >", 9, "found the end"),
        ("amount = 5", 8, "write == to compare"),
        ("a > 1 && b > 2", 7, "write and"),
        ("country == 'US", 12, "never closed"),
        ("(a > 1", 7, "expected an operator or )"),
        ("a > 1 b", 7, "found 'b'"),
        ("amount + 1", 1, "expected a condition here, not a number"),
        ("country == 'US' or 'FR'", 20, "expected a condition here, not text"),
        ("amount > '5'", 10, "expected a number here, not text"),
        ("amount > 5k", 10, "cannot read this"),
        ("amount == missing", 11, "is missing"),
        ("amount == ''", 11, "read as missing"),
        ("card == 12345678901234567890", 9, "put it in quotes"),
        ("a in [b]", 7, "numbers and quoted text only"),
        ("contain(a, 'x')", 1, "Did you mean 'contains'?"),
        ("__import__('os')", 1, "unknown function"),
        ("a > 1 or fraud == 1", 10, "holds the answer (label)"),
        ("0 < (0 < a < 1) < 1", 6, "middle of a range"),
        pytest.param("(" * 5000 + "a", 34, "at most 32 deep", id="deep"),
        pytest.param("a or " * 5000 + "a", 20_001, "at most 20,000 characters", id="long"),
    ],
)
def test_a_refusal_names_the_rule_and_the_place(when, character, cause):
    with pytest.raises(ConfigError, match=f"^rules.big.when, at character {character}: ") as refusal:
        rules(when, label="fraud")
    assert cause in str(refusal.value)


def test_an_unknown_field_is_pointed_at_with_the_nearest_name():
    with pytest.raises(ConfigError) as refusal:
        rules("país > 1 and\namont > 5").check_fields(["país", "amount"])
    message, source, pointer = str(refusal.value).splitlines()
    assert "Did you mean 'amount'?" in message
    assert source[pointer.index("^") :] == "amont > 5"


def test_a_window_is_a_known_field():
    windowed = rules("tries > 5", windows={"tries": WindowSettings("count", over=10)})
    windowed.check_fields(["address"])
    assert spelt(windowed.evaluate(cells(pa.table({"tries": [5.0, 6.0]})))[:, 0]) == "01"


def test_the_longest_and_deepest_rules_run():
    for when in ("limit" + "+1" * 9000 + " > 9010", "abs(" * 32 + "limit" + ")" * 32 + " > 10"):
        assert spelt(rules(when).evaluate(cells(TABLE))[:, 0]) == "110?"


def random_number(rng, depth):
    if depth == 0 or rng.random() < 0.3:
        return rng.choice(["a", "b", "1", "2.5", "-3"])
    left, right = random_number(rng, depth - 1), random_number(rng, depth - 1)
    return rng.choice([f"{left} {rng.choice('+-*')} {right}", f"({left})", f"-{left}", f"abs({left}) % 2"])


def random_condition(rng, depth):
    if depth == 0 or rng.random() < 0.3:
        sign = rng.choice(["<", "<=", ">", ">=", "==", "!=", "< a <="])
        test = rng.choice([f"{sign} {random_number(rng, 2)}", "in [1, 2]", "not in [0]"])
        return f"{random_number(rng, 2)} {test}"
    left, right = random_condition(rng, depth - 1), random_condition(rng, depth - 1)
    return rng.choice([f"{left} and {right}", f"{left} or {right}", f"not {left}", f"({left})"])


def test_precedence_and_arithmetic_agree_with_python():
    rng = random.Random(0)
    records = [{"a": a, "b": b} for a in range(-2, 3) for b in range(-2, 3)]
    for _ in range(150):
        when = random_condition(rng, 3)
        expected = [eval(when, {}, record) for record in records]
        assert rules(when).evaluate(cells(pa.Table.from_pylist(records)))[:, 0].tolist() == expected, when


def test_any_text_either_runs_or_is_refused():
    rng = random.Random(1)
    plain = "amount country vip 1 1e999 'US' '' true missing is not in and or ( ) [ ] , == < + - / abs("
    words = [*plain.split(), *"`'\x00\x1bé²٣.\n", "contains(", "is missing", "in ['US', 1]"]
    ran = 0
    for _ in range(4000):
        parts = random_condition(rng, 1).split() if rng.random() < 0.6 else rng.choices(words, k=3)
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(parts) + 1)
            parts[at : at + rng.randint(0, 1)] = [rng.choice(words)]
        try:
            parsed = rules(" ".join(parts))
        except ConfigError as refusal:
            assert str(refusal).replace("\n", "").isprintable()
            continue
        assert set(spelt(parsed.evaluate(cells(TABLE))[:, 0])) <= set("01?")
        ran += 1
    assert ran > 40
