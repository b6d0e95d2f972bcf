"""Small versions of the miniature benchmark: each part does what the manual says that it does."""

import pytest

from benchmarks.paper.miniature import accuracy, fine_tuned
from benchmarks.paper.miniature_tasks import recall, recent_detail

NO_QUERY_BANKS = [("scene_query_slots", 0), ("entity_query_slots", 0)]  # They take most time.


@pytest.mark.parametrize(("learns", "least", "most"), [(True, 0.7, 1), (False, 0, 0.45)])
def test_only_learned_relevance_recalls_a_frame_at_16_times_the_training_length(
    learns, least, most
):
    changes = [*NO_QUERY_BANKS, ("use_entity_stream", False), ("learned_relevance", learns)]
    model = fine_tuned(recall, "full", steps=700, seed=0, changes=changes)
    assert accuracy(model, recall, frames=12) >= 0.5  # Chance is 0.25.
    assert least <= accuracy(model, recall, frames=192) <= most


@pytest.mark.parametrize(("has_stream", "least", "most"), [(True, 0.92, 1), (False, 0.5, 0.72)])
def test_the_entity_stream_keeps_a_recent_detail_that_merging_loses(has_stream, least, most):
    changes = [*NO_QUERY_BANKS, ("use_scene_modulator", False), ("use_entity_stream", has_stream)]
    model = fine_tuned(recent_detail, "full", steps=200, seed=0, changes=changes)
    assert least <= accuracy(model, recent_detail, frames=48) <= most
