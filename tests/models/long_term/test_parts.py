"""Each kernel of the long-term experts, against plain Python that says the same."""

import numpy as np
import pytest
from scipy.special import expit, log_softmax

from streamens.features.texts import TEXT_BYTES, packed
from streamens.models.long_term import sample
from streamens.models.long_term.sample import PrioritySample
from streamens.models.long_term.stacker import SHORT_TERM, SPARSE, TERMS, TREES, Stacker, bind_stack
from streamens.models.long_term.terms import LONGEST_GRAM, Terms, list_terms
from streamens.models.trees.boosting import Boosted


def test_the_sample_keeps_the_rare_class_and_weighs_the_rest_to_their_true_count(monkeypatch):
    monkeypatch.setattr(sample, "SIZE", 1000)
    targets, kept = 1.0 * (np.random.default_rng(0).random(100_000) < 0.001), []
    for size in (100_000, 700):
        memory = PrioritySample(0, is_numeric=False)
        for rows in np.split(np.arange(100_000), range(size, 100_000, size)):
            features = (
                np.zeros((len(rows), 1), np.float32),
                np.zeros((len(rows), 0, 0), np.float32),
                1.0 * rows,
            )
            memory.add(features, targets[rows], np.full(len(rows), 0.001), 0 * targets[rows], rows, rows)
        examples, weights = memory.weighted()
        assert (len(weights), examples.targets.sum()) == (1000, targets.sum())
        assert weights.sum() == pytest.approx(100_000, rel=0.1)
        kept.append(examples.sparse)
    np.testing.assert_array_equal(*kept)


def terms_of(*texts):
    terms, none = Terms.empty(0), np.empty(0, np.int64)
    return terms.hashes[1 : list_terms(np.empty(0), none, none, packed([texts])[0], terms)].tolist()


@pytest.mark.parametrize("text", ["win a prize", "größe 届いた 🙂", "aaa aaa"])
def test_the_terms_of_a_text_are_its_words_and_its_runs_of_characters(text):
    plain = f" {text.casefold()} "
    grams = [
        plain[at : at + size] for size in range(1, LONGEST_GRAM + 1) for at in range(len(plain) - size + 1)
    ]
    terms = terms_of(text)
    assert (len(terms), len({*terms})) == (
        len(grams) + len(text.split()),
        len({*grams}) + len({*text.split()}),
    )


def test_case_width_and_blanks_make_no_difference():
    assert terms_of("\N{FULLWIDTH LATIN CAPITAL LETTER W}IN\t a\0PRIZE\n") == terms_of("win a prize")


def test_a_long_text_is_cut_and_leaves_room_for_a_short_one():
    (row,) = packed([["届 " * 10**6, "subject", None]])
    assert len(row) == TEXT_BYTES and row.tobytes().startswith(b" subject ") and row[-1] == 0
    assert len(terms_of("a " * 10**6)) < len(Terms.empty(0).hashes)


def test_the_stacker_finds_the_weights_that_made_the_labels():
    random = np.random.default_rng(0)
    logs = np.zeros((20_000, TERMS, 3))
    logs[:, :3] = 2 * random.normal(size=(20_000, 3, 3))
    chances = np.exp(log_softmax(0.3 * logs[:, SHORT_TERM] + logs[:, TREES], axis=1))
    stacker, labels = Stacker.new(), (random.random(20_000)[:, None] > chances.cumsum(axis=1)).sum(axis=1)
    bind_stack(stacker, logs, 1.0 * labels, np.full(20_000, np.nan), is_numeric=False)[-1]()
    assert stacker.weights[[SHORT_TERM, SPARSE, TREES]] == pytest.approx([0.3, 0, 1], abs=0.1)


@pytest.mark.parametrize("is_numeric", [False, True])
def test_boosted_trees_learn_an_interaction_missing_values_and_weights(is_numeric):
    random = np.random.default_rng(0)
    values = random.normal(size=(12_000, 3)).astype(np.float32)
    values[random.random(12_000) < 0.2, 2] = np.nan
    truth = 2 * ((values[:, 0] > 0) & (values[:, 1] > 0.5)) + 2 * np.isnan(values[:, 2]) - 1.0
    targets = (
        truth + random.normal(size=12_000) / 4 if is_numeric else 1.0 * (random.random(12_000) < expit(truth))
    )
    # Half of the low targets are left out, and the rest count twice.
    kept = (targets > 0) | (random.random(12_000) < 0.5)
    model = Boosted.fit(values[kept], targets[kept], np.where(targets > 0, 1.0, 2.0)[kept], is_numeric, [0])
    errors = model.predict(values) - truth
    assert abs(errors.mean()) < 0.06 and np.abs(errors).mean() < (0.1 if is_numeric else 0.3)


def test_boosted_trees_on_constant_features_give_the_mean():
    model = Boosted.fit(np.ones((4, 2), np.float32), np.array([1.0, 2, 3, 6]), np.ones(4), True, [0])
    assert model.predict(np.array([[0, np.nan], [9, 1]], np.float32)).tolist() == [3, 3]
