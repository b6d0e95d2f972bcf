import numpy as np

from hierarq_hf.chat.recall.timeline import merged_down_to, with_frame


def test_rounding_does_not_choose_between_two_frames():
    for seed in range(20):
        glances = np.random.default_rng(seed).normal(size=(2, 16)).astype(np.float32)
        timeline = ()
        for second, glance in enumerate(glances):
            timeline = with_frame(timeline, 1000 * second, 1, glance / np.linalg.norm(glance), 0, 9)
        assert merged_down_to(timeline, 1)[0].frame_ms == 0
