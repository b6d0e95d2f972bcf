"""HierarQ as a model of lmms-eval, which finds it through the entry point `lmms_eval.models`."""

from typing import Any


def manifest() -> Any:
    from lmms_eval.models.registry_v2 import ModelManifest

    return ModelManifest(
        model_id="hierarq",
        simple_class_path="hierarq_hf.harness.model.HierarQ",
        aliases=("hierarq-chat", "hierarq_chat"),  # The default of `pretrained`.
    )
