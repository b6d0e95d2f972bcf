"""Who computes answers, and the configs of earlier releases."""

import json
import shutil

import pytest

from hierarq_hf import HierarQChatConfig
from hierarq_hf.configuration_hierarq_chat import CHAT_FORMAT_VERSION
from hierarq_hf.shared.calibration import Calibration

NEW_IN_3 = "calibration", "briefing", "screen_text", "reranker"


def habits(config):
    return config.computes_answers, config.briefs_the_reader, config.reads_screens


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ({"computed_answers": True}, (True, False, True)),
        ({"computed_answers": False}, (False, False, True)),
        ({"computed_answers": False, "lettered_options": False}, (False, False, False)),  # Tuned.
        ({"computed_answers": True, "plain": True}, (False, False, False)),
    ],
)
def test_an_earlier_config_is_prompted_as_it_was(
    chat_checkpoint, tmp_path, version, stored, expected
):
    file = shutil.copy(chat_checkpoint / "config.json", tmp_path)
    values = json.loads((chat_checkpoint / "config.json").read_text())
    values = {name: value for name, value in values.items() if name not in NEW_IN_3}
    with open(file, "w") as old:
        json.dump(values | stored | {"format_version": version}, old)
    for _ in range(2):  # Saving it again changes nothing.
        config = HierarQChatConfig.from_pretrained(tmp_path)
        assert habits(config) == expected and config.fitted == Calibration()
        assert config.format_version == CHAT_FORMAT_VERSION
        config.save_pretrained(tmp_path)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, (False, True, True)),
        ({"calibration": {}}, (True, False, True)),
        ({"computed_answers": True}, (True, False, True)),
        ({"calibration": {}, "computed_answers": False}, (False, True, True)),
    ],
)
def test_answers_are_computed_only_with_a_calibration_or_when_asked(settings, expected):
    assert habits(HierarQChatConfig(**settings)) == expected
