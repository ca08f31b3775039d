"""The combiners, by the name that `--method` takes."""

from streamens.models.catalogue.combiners.algebraic import Average, Maximum, Median, Minimum, Product, Single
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
    "maximum": Maximum,
    "minimum": Minimum,
    "median": Median,
    "bayesian": Bayesian,
    "stacking": Stacking,
}
