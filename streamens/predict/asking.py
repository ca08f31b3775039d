"""Running the stage when a record's own label is learnt only if it was asked for."""

import numpy as np
from numpy.typing import NDArray

from streamens.predict.asker import Asker
from streamens.predict.class_stage import ClassStage
from streamens.predict.ledger import Guesses
from streamens.predict.stage import Predictions, Work, joined
from streamens.records.lessons import CARRIED, Lessons

NEVER = np.iinfo(np.int64).max
LOOK_AHEAD = 3  # in mean gaps between requests: records scored past the next request are scored in vain


def run_asking(
    stage: ClassStage, asker: Asker, work: Work, by_id: NDArray[np.bool_]
) -> tuple[Predictions[Guesses], NDArray[np.bool_]]:
    """The predictions, and for each record whether its label is wanted.

    The own labels of these records are only on offer: one that is not asked for is not learnt, and has no
    place in the predictions. Lessons that came as events, which `by_id` marks, are always learnt.

    A request depends on the probabilities, which depend on the earlier answers. So the stage peeks at some
    records, and is then run up to the first label that turns out to be learnt.
    """
    records, (after, serial, _) = len(work.features.values), work.lessons
    offered, due = ~by_id & (serial >= stage.scored), np.full(records, NEVER)
    if not offered.any():
        predictions = stage.run(work)
        return predictions, asker.choose(predictions.scored.probabilities, due)

    about = np.where(offered, serial - stage.scored, 0)
    due[about[offered]] = after[offered]
    carried = np.cumsum(serial == CARRIED) - 1
    asked = np.zeros(records, dtype=np.bool_)
    pieces = []
    scored = taught = 0

    def revealed(records_scored: int) -> NDArray[np.int64]:
        lessons = np.arange(taught, np.searchsorted(after, records_scored, side="right"))
        return lessons[~offered[lessons] | asked[about[lessons]]]

    while scored < records:
        stop = min(records, scored + int(min(LOOK_AHEAD / asker.rate, stage.steady_records())))
        stop = int(after[revealed(stop)].min(initial=stop))
        if stop > scored:
            ahead = work.features._replace(values=work.features.values[scored:stop])
            chosen = asker.choose(stage.peek(ahead, work.classes), due[scored:stop] - scored)
            stop = scored + len(chosen)
            asked[scored:stop] = chosen
        lessons = revealed(stop)
        piece = work._replace(
            features=work.features._replace(values=work.features.values[scored:stop]),
            lessons=Lessons(after[lessons] - scored, serial[lessons], work.lessons.answer[lessons]),
            carried=work.carried[carried[lessons[serial[lessons] == CARRIED]]],
            recall=work.recall[lessons],
        )
        pieces.append(stage.run(piece))
        scored, taught = stop, int(np.searchsorted(after, stop, side="right"))
    return joined(pieces), asked
