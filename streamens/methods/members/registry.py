"""The kinds of member, by name."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from streamens.config.predict import PredictSettings
from streamens.errors import ConfigError, suggest
from streamens.methods.members.adaboost import AdaBoost
from streamens.methods.members.decision_tree import DecisionTree
from streamens.methods.members.estimators import is_path
from streamens.methods.members.foreign import Foreign
from streamens.methods.members.forests import Bagging, FeatureSubsets, RandomForest
from streamens.methods.members.kind import Kind
from streamens.methods.members.linear import LinearSvm, LogisticRegression
from streamens.methods.members.naive_bayes import NaiveBayes
from streamens.methods.members.oblique import ForestRC, RotationForest
from streamens.methods.members.random_trees import RandomTrees
from streamens.methods.members.rule_ensemble import RuleEnsemble

MEMBERS: dict[str, type[Kind]] = {
    "decision-tree": DecisionTree,
    "logistic-regression": LogisticRegression,
    "svm": LinearSvm,
    "naive-bayes": NaiveBayes,
    "bagging": Bagging,
    "feature-subsets": FeatureSubsets,
    "random-forest": RandomForest,
    "adaboost": AdaBoost,
    "random-trees": RandomTrees,
    "forest-rc": ForestRC,
    "rotation-forest": RotationForest,
    "rule-ensemble": RuleEnsemble,
}


def chosen_kinds(settings: PredictSettings, default: tuple[str, ...] = ()) -> dict[str, Kind]:
    """The kinds that the settings name, with their parameters checked."""
    names, parameters = settings.members or default, settings.parameters
    kinds: dict[str, Kind] = {}
    for name in names:
        if name in kinds:
            raise ConfigError(f"predict.members names {name!r} twice")
        if name in MEMBERS:
            kinds[name] = _configured(name, parameters.get(name, {}))
            if settings.is_regression and not kinds[name].regresses:
                able = [other for other, kind in MEMBERS.items() if kind().regresses]
                raise ConfigError(
                    f"member {name!r} cannot predict a number. Choose from: {', '.join(able)}, "
                    "or a path such as sklearn:linear_model.Ridge"
                )
        elif is_path(name):
            kinds[name] = foreign = Foreign(name, parameters, settings.is_regression)
            foreign.check()
        else:
            raise ConfigError(
                f"unknown member {name!r}. {suggest(name, MEMBERS)}, "
                "or a path such as sklearn:svm.SVC or river:tree.HoeffdingTreeClassifier"
            )
    nested = [value for table in parameters.values() for value in table.values() if is_path(value)]
    for name in parameters:
        if name not in kinds and name not in nested:
            advice = suggest(name, kinds) if kinds else "Name it there, or with --member"
            raise ConfigError(f"predict.parameters: {name!r} is not in predict.members. {advice}")
    return kinds


def _configured(name: str, given: Mapping[str, Any]) -> Kind:
    kind = MEMBERS[name]
    for key in given:
        if key not in kind.__struct_fields__:
            raise ConfigError(
                f"unknown key 'predict.parameters.{name}.{key}'. {suggest(key, kind.__struct_fields__)}"
            )
    try:
        return msgspec.convert(given, kind)
    except msgspec.ValidationError as error:
        cause, key = re.split(r" - at `\$\.", str(error).removesuffix("`"))
        raise ConfigError(f"predict.parameters.{name}.{key} is {given[key]!r}: {cause}") from None
