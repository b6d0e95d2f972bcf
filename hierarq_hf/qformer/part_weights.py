"""The tensors of a model from parts: the parts' own, and new ones for all that lies between."""

import copy
import re
from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModelForCausalLM, BertModel, logging

from ..hub.checkpoint_files import load_whole
from .language_model import LORA_TARGETS
from .layers import Block
from .modulator import RelevanceHead
from .parts import Parts
from .vision import encoder_class

# What doesn't come from the frames begins this small, so that what does is heard. That is each
# block beside its input, and the projection beside the language model's own words.
FIRST_SCALE = 0.1
WORDS_MEASURED = 256
READS_FRAMES = "visual_attention", "attentions.0"  # In a Q-Former, and in a modulator.


class PartWeights:
    """The state dict that `parts` give `model`, an empty HierarQModel. It is read as `Weights` is.

    The parts' tensors stay mapped from their files, and cost memory once used.
    """

    def __init__(self, parts: Parts, model: Any) -> None:
        _check_language_model(parts, model)
        pretrained = _load(parts, model.config)
        self.tensors = _new_tensors(model, tuple(pretrained))
        some_words = pretrained["language_model"].get_input_embeddings()(
            torch.arange(WORDS_MEASURED)
        )
        self.tensors["language_projection.weight"] *= FIRST_SCALE * some_words.std().item()
        for name, part in pretrained.items():
            self.tensors |= part.state_dict(prefix=f"{name}.")
        self.shapes = {name: tensor.shape for name, tensor in self.tensors.items()}
        self.names = [name for name in self.tensors if name not in model.all_tied_weights_keys]
        dtypes = pretrained["vision_model"].dtype, pretrained["language_model"].dtype
        self.dtype = torch.promote_types(*dtypes)

    def read(self, names: Collection[str]) -> dict[str, Tensor]:
        return {name: self.tensors[name] for name in names}


def _check_language_model(parts: Parts, model: Any) -> None:
    """Refuse what only its modules show, before its weights are downloaded."""
    refusal = f"{parts.language} can't be the language model"
    if model.get_input_embeddings().embedding_dim != model.config.text_config.hidden_size:
        raise ValueError(f"{refusal}: its embeddings are narrower than its layers.")
    if not any(re.fullmatch(LORA_TARGETS, name) for name, _ in model.named_modules()):
        raise ValueError(f"{refusal}: it has no attention that LoRA is known to fit.")


def _load(parts: Parts, config: Any) -> dict[str, Any]:
    """Return each part, by its name in the model. Its own class knows its tensors' old names."""
    vision_class, vision_arguments = encoder_class(config.vision_config)
    loads = {
        "vision_model": (vision_class, parts.vision, config.vision_config, vision_arguments),
        "prompt_encoder": (
            BertModel,
            parts.prompt_encoder,
            config.prompt_encoder_config,
            {"add_pooling_layer": False},
        ),
        "language_model": (AutoModelForCausalLM, parts.language, config.text_config, {}),
    }
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # It would list each tensor of a text tower or a head as unused.
    try:
        return {
            name: load_whole(kind, source, parts.options | more | {"config": copy.deepcopy(own)})
            for name, (kind, source, own, more) in loads.items()
        }
    finally:
        logging.set_verbosity(verbosity)


def _new_tensors(model: Any, pretrained: tuple[str, ...]) -> dict[str, Tensor]:
    """Return the modulators, Q-Formers and projection: the same in every conversion."""
    tensors: dict[str, Tensor] = {}
    for name, part in model.named_children():
        if name not in pretrained:
            # A seed for each, so that an ablation changes only the part that it is about.
            generator = torch.Generator().manual_seed(sum(name.encode()))
            _initialise(part.to_empty(device="cpu"), generator)
            tensors |= part.state_dict(prefix=f"{name}.")
    return tensors


@torch.no_grad()
def _initialise(part: nn.Module, generator: torch.Generator) -> None:
    """There is nothing to preserve, so gates are open."""
    for module in part.modules():
        if isinstance(module, nn.Linear):
            module.weight.normal_(std=module.in_features**-0.5, generator=generator)
            if module.bias is not None:
                module.bias.zero_()
        elif isinstance(module, nn.Embedding):
            module.weight.normal_(std=0.02, generator=generator)
        elif isinstance(module, nn.LayerNorm):
            module.reset_parameters()
    for name, module in part.named_modules():
        if isinstance(module, Block) and not name.endswith(READS_FRAMES):
            module.output.weight *= FIRST_SCALE
        elif isinstance(module, RelevanceHead):  # Until it has learnt, all frames count alike.
            module.looks_for.weight.zero_()
