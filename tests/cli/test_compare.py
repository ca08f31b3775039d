import csv
import json
import multiprocessing

import numpy as np
import pytest

from tests.cli.running import refusal, run, summary_of

PAIR = "--label", "y", "--method", "adaptive", "--method", "single:decision-tree"
BAYES = "river:naive_bayes.GaussianNB"


def stream(path, records=1200, seed=0, classes=2):
    values = np.random.default_rng(seed).random((records, 2))
    lines = (f"{a:.4f},{b:.4f},c{int((a + b) / 2 * classes)}\n" for a, b in values)
    path.write_text("a,b,y\n" + "".join(lines))
    return path


@pytest.fixture
def data(tmp_path):
    return stream(tmp_path / "data.csv")


def compared(*arguments, workers=1):
    ran = run("compare", *arguments, "--json", "--workers", workers)
    assert ran.status == 0, ran.err
    return json.loads(ran.out, object_hook=lambda each: {k: v for k, v in each.items() if k != "seconds"})


def scores(comparison, measure="accuracy"):
    return {each["name"]: each["scores"][measure] for each in comparison["streams"][0]["candidates"]}


def test_a_candidate_scores_what_it_would_in_a_replay_under_the_same_terms(data):
    terms = "--delay", 30, "--label-fraction", 0.5
    comparison = compared(data, *PAIR, *terms)
    single = "--method", "single", "--member", "decision-tree"
    replayed = summary_of(data, "--label", "y", "--no-anomaly", *single, *terms)["prediction"]
    assert scores(comparison)["single:decision-tree"] == replayed["accuracy"]
    assert comparison["streams"][0]["baselines"]["no_change"]["accuracy"] == replayed["no_change_accuracy"]
    assert (comparison["delay"], comparison["label_fraction"]) == (30, 0.5)


def test_workers_change_nothing_but_the_time(data, tmp_path):
    arguments = data, stream(tmp_path / "other.csv", seed=1), "--label", "y", "--seed", 1, "--seed", 2
    comparison = compared(*arguments, workers=2)
    assert comparison == compared(*arguments)
    assert comparison["candidates"] == ["seed 1", "seed 2"]
    assert comparison["across_streams"]["test"] == "wilcoxon"


def test_an_error_in_a_worker_is_told_plainly_and_leaves_no_worker_behind(tmp_path):
    data, binary = stream(tmp_path / "three.csv", 100, classes=3), "river:linear_model.LogisticRegression"
    message = refusal("compare", data, "--label", "y", "--method", binary, "--method", BAYES, "--workers", 2)
    assert f"{binary} takes two classes" in message
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("delay", [0, 25])
def test_a_river_candidate_scores_what_it_does_in_a_plain_loop(data, delay):
    from river import linear_model, preprocessing

    name = "river:preprocessing.StandardScaler | linear_model.LogisticRegression(l2=0.01)"
    model = preprocessing.StandardScaler() | linear_model.LogisticRegression(l2=0.01)
    rows = list(csv.DictReader(data.read_text().splitlines()))
    records = [({key: float(row[key]) for key in "ab"}, row["y"] != rows[0]["y"]) for row in rows]
    right = 0
    for index, (features, label) in enumerate(records):
        both_learnt = any(learnt for _, learnt in records[: max(index - delay, 0)])
        right += index > delay and (both_learnt and model.predict_one(features)) == label
        if index >= delay:
            model.learn_one(*records[index - delay])
    comparison = compared(data, "--label", "y", "--delay", delay, "--method", name, "--method", BAYES)
    assert scores(comparison)[name] == right / len(records)


def test_river_candidates_learn_from_categories(tmp_path):
    path = tmp_path / "towns.csv"
    path.write_text("town,y\n" + "".join(f"t{each},{each % 2}\n" for each in np.arange(600) * 5 % 6))
    tree, linear = "river:tree.HoeffdingTreeClassifier", "river:linear_model.PAClassifier"
    assert min(scores(compared(path, "--label", "y", "--method", tree, "--method", linear)).values()) > 0.75


def test_files_are_candidates_but_must_share_the_delay(data, tmp_path):
    first, second = tmp_path / "first.toml", tmp_path / "second.toml"
    first.write_text('label = "y"\n')
    second.write_text('label = "y"\nlabels.delay = 5\nfields.ignore = ["a"]\n')
    assert "labels.delay must be the same" in refusal("compare", data, "-c", first, "-c", second)
    comparison = compared(data, "-c", first, "-c", second, "--delay", 0)
    assert f"over {second} is real" in comparison["verdict"]
    assert compared(data, "--method", first, "--method", second, "--delay", 0) == comparison


def test_consensus_methods_compare_on_average_precision(tmp_path):
    random = np.random.default_rng(0)
    truth = random.random(3000) < 0.1
    votes = random.random((3000, 5)) < np.where(truth[:, None], 0.8, 0.1)
    path = tmp_path / "votes.csv"
    np.savetxt(path, np.column_stack([votes, truth]), "%d", ",", header="a,b,c,d,e,bad", comments="")
    common = path, "--votes", "--anomaly-truth", "bad"
    comparison = compared(*common, "--consensus", "maximum", "--consensus", "majority")
    replayed = summary_of(*common, "--consensus", "majority")["anomaly"]["average_precision"]
    assert scores(comparison, "average_precision")["majority"] == pytest.approx(replayed, abs=1e-3)
    assert "over maximum is real" in comparison["verdict"]


def test_a_short_stream_gets_its_table_but_no_p_value(data):
    words = " ".join(run("compare", data, *PAIR, "--limit", 999, "--workers", 1).out.split())
    for expected in ("999 records judged", "majority baseline", "too short for a bootstrap", "too few for a"):
        assert expected in words
    assert "p = " not in words and "p < " not in words


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--label", "y", "--method", "vote"], "takes 2 to 32 candidates, not 1"),
        ([*PAIR, "--method", "adaptive"], "adaptive is entered twice"),
        ([*PAIR, "--method", "voet"], "Did you mean 'vote'?"),
        ([*PAIR, "--method", "vote:svn"], "Did you mean 'svm'?"),
        ([*PAIR, "--method", "river:forest.ARFClasifier"], "Did you mean 'ARFClassifier'?"),
        ([*PAIR, "--method", "river:nowhere.Thing"], "name a module of river"),
        ([*PAIR, "--method", "river:linear_model.LinearRegression"], "not a classifier"),
        ([*PAIR, "--method", f"{BAYES}(depth=3)"], "depth"),
        ([*PAIR, "--method", f"{BAYES}(print(1))"], "name a module of river"),
        ([*PAIR, "--measure", "speed"], "Choose from: accuracy"),
        ([*PAIR, "-"], "save it to a file first"),
        (["--method", "vote", "--method", "average"], "(--label)"),
        (["--consensus", "mean", "--consensus", "graph"], "--anomaly-truth"),
    ],
)
def test_mistakes_are_refused(data, arguments, message):
    assert message in refusal("compare", data, *arguments)


def test_a_stream_cannot_count_twice_or_be_empty(data, tmp_path):
    assert "named twice" in refusal("compare", data, data, *PAIR)
    assert "empty.csv" in refusal("compare", stream(tmp_path / "empty.csv", 0), *PAIR, "--workers", 1)
