"""The combiners, by the name that `--method` takes."""

from streamens.methods.combiners.algebraic import (
    Average,
    MaximumRule,
    Median,
    MinimumRule,
    Product,
    Single,
)
from streamens.methods.combiners.awe import AccuracyWeighted
from streamens.methods.combiners.bayesian import Bayesian
from streamens.methods.combiners.combiner import Combiner
from streamens.methods.combiners.stacking import Stacking
from streamens.methods.combiners.voting import Borda, Vote, WeightedVote
from streamens.methods.combiners.weighted import Weighted, WeightedSum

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
