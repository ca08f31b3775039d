"""The combiners, by the name that `--method` takes."""

from streamens.predict.combiners.algebraic import Average, Maximum, Median, Minimum, Product, Single
from streamens.predict.combiners.awe import AccuracyWeighted
from streamens.predict.combiners.bayesian import Bayesian
from streamens.predict.combiners.combiner import Combiner
from streamens.predict.combiners.stacking import Stacking
from streamens.predict.combiners.voting import Borda, Vote, WeightedVote
from streamens.predict.combiners.weighted import Weighted, WeightedSum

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
    "maximum": Maximum,
    "minimum": Minimum,
    "median": Median,
    "bayesian": Bayesian,
    "stacking": Stacking,
}
