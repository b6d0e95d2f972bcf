"""Where the subject of some speech changes."""

import numpy as np

from .timeline import Timeline

# A cut in speech must lessen its sentences' squared distances from their means by this much. One
# between any two sentences gives about 0.8.
CUT_COST = 1.25


def cuts_in(speech: Timeline, most: int) -> list[int]:
    """Return the times at which the subject changes, for at most `most` parts."""
    cost = CUT_COST
    while len(cuts := _best_cuts(speech, cost)) >= most:
        cost *= 1.2
    return [speech[index].start for index in cuts]


def _best_cuts(speech: Timeline, cost: float) -> list[int]:
    """Return the indexes of the segments that begin a part, less the first.

    Single sentences differ too much for merging neighbours, so all ways to cut are compared.
    """
    if not speech:
        return []
    weights = np.cumsum([0, *(segment.seconds for segment in speech)])
    sums = np.cumsum([0 * speech[0].mean, *(x.seconds * x.mean for x in speech)], 0)
    # For the first so many segments: the best worth, and where each of its parts begins.
    worths: list[float] = [0.0]
    starts: list[list[int]] = [[]]
    for stop in range(1, len(speech) + 1):
        explained = np.square(sums[stop] - sums[:stop]).sum(1) / (weights[stop] - weights[:stop])
        with_last_part = np.array(worths) + explained - cost
        first = int(with_last_part.argmax())
        worths.append(with_last_part[first])
        starts.append([*starts[first], first])
    return starts[-1][1:]
