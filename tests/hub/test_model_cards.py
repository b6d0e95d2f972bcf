import shutil

import pytest

from hierarq_hf import HierarQConfig
from hierarq_hf.hub.model_cards import make_card
from hierarq_hf.sources import Source


def converted(root, folder):
    return Source.find(folder, {"prompt_encoder": root / "bert"}).configs()[0]


@pytest.mark.parametrize("name", ["blip-vqa-base", "instructblip-flan-t5-xl", "my copy"])
def test_the_licence_is_the_sources_whatever_its_folder_is_called(root, kind, name, tmp_path):
    card = make_card(converted(root, shutil.copytree(root / kind, tmp_path / name)))
    assert card.data.license == ("bsd-3-clause" if kind == "blip" else "other")
    assert ("research use only" in card.text) == (kind != "blip")
    assert card.data.base_model is None


def test_no_licence_is_claimed_for_anothers_model_or_for_random_weights(root):
    config = converted(root, root / "blip")
    config.source = "Salesforce/blip-vqa-capfilt-large"
    assert make_card(config).data.license == "bsd-3-clause"
    config.source = "someone/blip-for-clinics"
    assert make_card(config).data.license == "other"
    assert "LLaMA" not in make_card(HierarQConfig()).text
