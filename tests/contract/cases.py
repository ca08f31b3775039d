"""A configuration for everything that the registries name, and for each way that labels can come."""

from functools import cache

from streamens.anomaly.consensus import CONSENSUS
from streamens.anomaly.records.detectors import DETECTORS
from streamens.methods.members.registry import MEMBERS
from streamens.methods.registry import METHODS, PANELS, REGRESSION_METHODS
from tests.contract.streams import as_events, as_reports, awkward_records, run, with_entities, with_numbers

RECORDS = awkward_records(900)
COMMON = {"id": "key", "fields": {"ignore": ["at", "seen"]}}


def predicting(**predict):
    return COMMON | {
        "label": "label",
        "labels": {"delay": 7},
        "predict": {"chunk_size": 100, "window": 3, **predict},
        "anomaly": {"enabled": False},
    }


def detecting(**anomaly):
    return {
        "id": "key",
        "fields": {"ignore": ["at", "label"]},
        "anomaly": {"feedback": "seen", "horizon": 1000, **anomaly},
    }


def regressing(**predict):
    return predicting(task="regression", **predict)


SOURCES = ["one", "another"]
OPINIONS = {"method": "bgcm", "predictions": ["colour", "flag"], "cluster_ids": ["seen"]}
EVERYTHING = {
    "label": "label",
    "id": "key",
    "time": "at",
    "predict": {"chunk_size": 100, "window": 3, "positive": "sideways", "threshold": 0.3},
    "anomaly": {"feedback": "seen", "per": "flag", "alert_rate": 0.01, "horizon": 1000},
    "windows": {"run": {"aggregate": "mean", "field": "x", "per": "colour", "over": "10m"}},
    "rules": {"high": {"when": "run > 1 and colour != 'red'"}},
}
COMPUTED = {
    "predict": EVERYTHING["predict"] | {"positive": "up"},
    "windows": EVERYTHING["windows"]
    | {"ups": {"aggregate": "sum", "field": "label", "per": "shop", "over": "3h"}},
    "derived": {"ratio": "x / run + ups"},
}
REPORTED = EVERYTHING | {"event": "kind", "predict": COMPUTED["predict"]}
CASES = {
    **{f"method {name}": predicting(method=name) for name in METHODS if name not in PANELS},
    **{
        f"method {name} warm": predicting(method=name, warm_start=SOURCES)
        for name in ("adaptive", "bgcm", *PANELS)
    },
    **{f"member {name}": predicting(method="average", members=[name]) for name in MEMBERS},
    **{f"method {name} for numbers": regressing(method=name) for name in REGRESSION_METHODS},
    **{
        f"member {name} for numbers": regressing(members=[name])
        for name, kind in MEMBERS.items()
        if kind().regresses
    },
    "scarce numbers": regressing(chunk_size=40, last_label=False) | {"labels": {"fraction": 0.1}},
    "events with numbers": EVERYTHING
    | {"predict": regressing()["predict"], "event": "kind", "labels": {"max_waiting": 50}},
    **{f"detector {name}": detecting(detectors=[name]) for name in DETECTORS},
    **{f"consensus {name}": detecting(consensus=name) for name in CONSENSUS},
    "warm with no label": {"id": "key", "predict": {"warm_start": SOURCES}, "anomaly": {"enabled": False}},
    "warm events": predicting(warm_start=SOURCES)
    | {"event": "kind", "labels": {"max_waiting": 50}, "anomaly": {"feedback": "seen"}},
    "opinions": predicting(**OPINIONS) | {"fields": {"ignore": ["at"]}},
    "opinions in events": predicting(**OPINIONS | {"cluster_ids": []})
    | {"event": "kind", "labels": {"max_waiting": 50}, "anomaly": {"feedback": "seen"}},
    "balanced": predicting(class_weight="balanced", last_label=False),
    "defaults": COMMON | {"label": "label"},
    "scarce labels": predicting(chunk_size=40) | {"labels": {"fraction": 0.1}},
    **{
        f"views {name}": predicting(
            method="co-regularization", disagreement=name, views=[["x", "late"], ["y", "colour"]]
        )
        for name in ("exponential", "bhattacharyya")
    },
    "asking with refits": predicting(method="co-em") | {"labels": {"ask_rate": 0.2}},
    "asking": predicting() | {"labels": {"ask_rate": 0.2}},
    "asking late": predicting() | {"labels": {"ask_rate": 0.2, "delay": 7}},
    "asking in time": EVERYTHING | {"labels": {"ask_rate": 0.2, "delay": "20m", "max_waiting": 20}},
    "asking with events": EVERYTHING | {"event": "kind", "labels": {"ask_rate": 0.2, "max_waiting": 50}},
    "incidents": EVERYTHING | {"incidents": {"enabled": True, "min_duration": 2}, "keep": ["colour", "at"]},
    "incidents of one number": {
        "id": "key",
        "time": "at",
        "fields": {"ignore": ["label", "y", "colour", "level", "early", "late"]},
        "anomaly": {"feedback": "seen", "per": "flag", "horizon": 1000},
        "incidents": {"enabled": True},
    },
    "entities": predicting(),
    "entities asking": predicting() | {"labels": {"ask_rate": 0.6}},
    "entities in time": EVERYTHING | COMPUTED | {"labels": {"delay": "20m", "max_waiting": 30}},
    "entities in events": EVERYTHING | COMPUTED | {"event": "kind", "labels": {"max_waiting": 50}},
    "entities with numbers": regressing(),
    "review of a share": predicting(positive="up", review_rate=0.1),
    "review with events": EVERYTHING
    | {"event": "kind", "labels": {"max_waiting": 50}}
    | {"predict": EVERYTHING["predict"] | {"review_rate": "6/1h"}},
    "review by amount": predicting(positive="up", review_rate=0.1, amount="x", case_by="colour"),
    "decisions by cost": predicting(positive="up", amount="x", explain=True)
    | {"decisions": {"false_block_cost": "1 + abs(y)", "review_cost": 0.2, "let_through": 0.2}},
    "entities in reports with decisions": REPORTED
    | {"predict": REPORTED["predict"] | {"review_rate": 0.2, "amount": "x", "case_by": "shop"}}
    | {"decisions": {"max_false_blocks": 0.02, "false_block_cost": 0.1}},
    "explained": predicting(explain=True),
    "explained warm": predicting(explain=True, method="bgcm", warm_start=SOURCES),
    "explained numbers": regressing(explain=True),
    "entities explained with numbers": regressing(explain=True),
    "entities explained in events": EVERYTHING
    | COMPUTED
    | {"event": "kind", "labels": {"max_waiting": 50}}
    | {"predict": COMPUTED["predict"] | {"explain": True, "review_rate": 0.2}},
    "reports": REPORTED,
    "entities in reports": REPORTED
    | COMPUTED
    | {"predict": REPORTED["predict"] | {"review_rate": 0.2, "explain": True}},
    "reports against a truth": REPORTED | {"labels": {"truth": "truth", "final_after": "3h"}},
    "delay in time": EVERYTHING | {"labels": {"delay": "20m", "max_waiting": 20}},
    "events": EVERYTHING | {"event": "kind", "labels": {"max_waiting": 50}},
}


def events_for(case, records=RECORDS):
    records = with_entities(records) if case.startswith("entities") else records
    records = with_numbers(records) if case.endswith("numbers") else records
    if "reports" in case:
        return as_reports(records)
    return as_events(records) if "event" in CASES[case] else records


@cache
def unbroken(case):
    return run(CASES[case], events_for(case))[0]
