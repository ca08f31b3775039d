"""The combiners, by the name that `--method` takes."""

from streamens.models.catalogue.combiners.algebraic import (
    Average,
    MaximumRule,
    Median,
    MinimumRule,
    Product,
    Single,
)
from streamens.models.catalogue.combiners.awe import AccuracyWeighted
from streamens.models.catalogue.combiners.bayesian import Bayesian
from streamens.models.catalogue.combiners.combiner import Combiner
from streamens.models.catalogue.combiners.stacking import Stacking
from streamens.models.catalogue.combiners.voting import Borda, Vote, WeightedVote
from streamens.models.catalogue.combiners.weighted import Weighted, WeightedSum

COMBINERS: dict[str, type[Combiner]] = {
    "vote": Vote,
    "average": Average,
    "weighted": Weighted,
    "single": Single,
    "awe": AccuracyWeighted,
    "weighted-vote": WeightedVote,
    "borda": Borda,
    "sum": Average,
    "weighted-sum": WeightedSum,
    "product": Product,
    "maximum": MaximumRule,
    "minimum": MinimumRule,
    "median": Median,
    "bayesian": Bayesian,
    "stacking": Stacking,
}
