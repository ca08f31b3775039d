import pytest

from streamens.config.loading import load_config
from streamens.errors import ConfigError
from streamens.run.sources.files import open_files, with_declared
from tests.connectors.reading import saved


def test_columns_take_the_spelling_of_every_part_of_the_configuration(tmp_path):
    settings = {
        "label": "label",
        "file": {"delimiter": "tab"},
        "fields": {"ignore": ["note"]},
        "rules": {"large": {"when": "amount > 5"}},
        "windows": {"uses": {"aggregate": "count", "over": 9, "per": "card"}},
    }
    path = saved(tmp_path, "a.txt", "LABEL\tNote\tAmount\tCARD\tOther\n")
    reader = open_files([path], load_config(overrides=settings))
    assert reader.fields == ["label", "note", "amount", "card", "Other"]
    reader.close()


def test_arff_declares_categories_unless_the_user_says_otherwise(tmp_path):
    text = "@attribute day {1,2}\n@attribute size {1,2}\n@attribute region {EU,NA}\n@data\n"
    config = load_config(overrides={"fields": {"number": ["size"]}})
    reader = open_files([saved(tmp_path, "a.arff", text)], config)
    fields = with_declared(config, reader).fields
    reader.close()
    assert fields.category == ("day", "region")
    assert "NA" not in fields.missing


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"file": {"encoding": "hex"}}, "not a text encoding"),
        ({"file": {"delimiter": "::"}}, "one ASCII character"),
        ({"fields": {"number": ["x"], "category": ["x"]}}, "both"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(ConfigError, match=cause):
        load_config(overrides=settings)
