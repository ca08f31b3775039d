"""A served engine, apart from HTTP."""

from streamens.config.loading import load_config
from streamens.engine import Engine
from streamens.run.rule_files import RuleFiles
from streamens.run.serve import scoring
from streamens.run.serve.models import Models, Served
from tests.broker.cards import card_payments, unlabelled

RECORDS = card_payments(4200)
SETTINGS = {"label": "outcome", "id": "payment_id", "predict": {"positive": "fraud"}}


def config_with(**decisions):
    return load_config(None, SETTINGS | {"anomaly": {"enabled": False}, "decisions": decisions})


def test_a_replica_answers_by_the_files_and_steps_by_the_daemon_s_lists(tmp_path):
    (tmp_path / "blocked").write_text(RECORDS[0]["card"])
    config = config_with(block_lists={"card": str(tmp_path / "blocked")})
    served = Served(Engine(config), is_replica=True)
    served.follow_rules(RuleFiles(config).latest())
    with served.stepping():
        assert served.engine.step_one(RECORDS[0], 0)["action"] == "allow"
    assert served.engine.score_one(RECORDS[0], 0)["action"] == "block"


def test_a_frozen_model_stops_blocking_once_the_requests_have_a_broken_field():
    engine = Engine(config := config_with(false_block_cost=1, fraud_cost=10))
    for row, record in enumerate(RECORDS[:4000]):
        engine.step_one(record, row)
    models = Models(config, None, [served := Served(engine)], RuleFiles(config))
    cents = [each | {"amount": 100 * each["amount"]} for each in unlabelled(RECORDS[4000:])]

    def blocks():
        return sum(each["action"] == "block" for each in scoring.score_list(models, cents))

    assert blocks() > 0
    assert "amount" in [each.field for each in served.faults()]
    assert blocks() == 0
