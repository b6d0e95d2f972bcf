"""The constants of computed answers that are in a model's own units.

The defaults were fitted for SmolVLM2-500M, SigLIP 2 and the default matcher and rankers.
`benchmarks/chat/fit_calibration.py` fits the test of presence for another VLM.
"""

import math
from dataclasses import dataclass
from pathlib import Path

FITTED_FOR = "SmolVLM2-500M-Video-Instruct", "siglip2-base-patch16-224"


@dataclass(frozen=True)
class Calibration:
    # The test of presence, in the VLM's logits: glance_weight * glance + look >= threshold.
    glance_weight: float = 0.5
    threshold: float = 2.5
    # The more there is to see, the likelier something looks like the subject by chance. So the
    # threshold rises each time the number of scenes doubles. The first few bring the most
    # look-alikes, such as one food for another, and each doubling up to `varied` adds more.
    per_doubling: float = 0.2
    more_at_first: float = 0.35
    varied: int = 32
    edge: float = 0.5  # Even with a single scene, a frame that fails by less than this is in doubt.
    event_doubt: float = 1.25  # One frame tells less of an action than of a thing.
    # Another sighting counts only if it passes nearly as well as the best, or plainly.
    below_best: float = 1.5
    plainly: float = 2.0
    fits_a_picture: float = -2.0  # SigLIP's logit. A description that scores less is made up.
    surely_there: float = 1.5  # A look alone. A glance overlooks a small thing, such as a watch.
    # An answer is sure if its thing passes by so much, or its action does.
    sure_of_a_thing: float = 0.0
    sure_of_an_event: float = 1.0

    # What the best passage must score to be read, by SigLIP's logit for the question's best frame.
    # A small VLM repeats whatever it is given, so the better the pictures fit, the more a passage
    # needs. Where they don't fit at all it would invent, and even a poor line is better than that.
    glances_of_bars: tuple[float, ...] = (-9.5, -7.0, -2.0)
    bars: tuple[float, ...] = (0.1, 0.35, 0.55)
    bar_per_doubling: float = 0.02  # Among more sentences, some fit better by chance.
    fits_at_all: float = 0.25  # For a question that only speech can answer.
    fits_for_a_thing: float = 0.35  # At least, where "I don't see it" may be the answer.
    fits_for_sight: float = 0.75  # For a question that asks what is seen.
    spoken_of: float = 0.4  # For "What does she say about...?". Some line is near to any topic.
    surely_mentioned: float = 0.6  # For a yes without the very words: Friday is near Monday.
    near_miss: float = 0.35  # A line that scores this much is quoted beside a no.
    answers_it: float = 0.5  # A passage that scores this much may stand for the answer.
    plain_span: float = 7.0  # From this logit of the span reader's on, it surely does.

    def margin(self, glance: float, look: float, scenes: int) -> float:
        """The test of presence, which a frame passes if this is positive."""
        rise = self.per_doubling * math.log2(max(scenes, 1)) + self.for_look_alikes(scenes)
        return self.glance_weight * glance + look - self.threshold - rise

    def for_look_alikes(self, scenes: int) -> float:
        return self.more_at_first * math.log2(min(max(scenes, 1), self.varied))


# For a reader that has none. Its own yes or no is the test.
OWN_WORD = Calibration(glance_weight=0, threshold=0, per_doubling=0, more_at_first=0, edge=0)


def was_fitted_for(vlm: str, glancer: str) -> bool:
    return (Path(vlm).name, Path(glancer).name) == FITTED_FOR
