"""The package fits Transformers through its public API, so that later releases go on working."""

import pytest
import transformers as tf

import hierarq_hf

# Transformers asks the authors of models to set these, though their names begin with an underscore.
FOR_AUTHORS = {
    "_auto_class",  # Set by `register_for_auto_class`.
    "_init_weights",
    "_no_split_modules",
    "_supports_flash_attn",
    "_supports_flex_attn",
    "_supports_sdpa",
}


def private_names(classes):
    return {x for each in classes for x in vars(each) if x[0] == "_" and not x.startswith("__")}


@pytest.mark.parametrize("name", [x for x in hierarq_hf.__all__ if x.startswith("HierarQ")])
def test_no_private_member_is_overridden(name):
    bases = getattr(hierarq_hf, name).__mro__
    ours, theirs = (
        private_names(x for x in bases if x.__module__.startswith(package))
        for package in ("hierarq_hf", "transformers")
    )
    assert ours & theirs <= FOR_AUTHORS


@pytest.mark.parametrize("auto", ["Model", "ModelForImageTextToText", "ModelForMultimodalLM"])
def test_each_auto_class_loads_both_families(auto, checkpoints, chat_checkpoint):
    for folder in checkpoints["blip"], chat_checkpoint:
        model = getattr(tf, f"Auto{auto}").from_pretrained(folder)
        assert model.config.auto_map[f"Auto{auto}"].endswith(type(model).__name__)
