"""A small random model of the paper's family, with a processor that knows a few words."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers as tf

from hierarq_hf import HierarQConfig, HierarQModel, HierarQProcessor

LAYERS, WIDTH, SIDE = 2, 32, 32
SPREAD = 0.15  # Of the weights. The usual 0.02 suits models that are far wider.
SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
BANKS = ["entity_visual", "entity_query", "scene_visual", "scene_query"]


def small_processor(words: Sequence[str], side: int = SIDE) -> HierarQProcessor:
    names = dict.fromkeys([*SPECIAL_TOKENS, "?", *words])
    tokenizer = tf.BertTokenizer(vocab={name: index for index, name in enumerate(names)})
    images = tf.BlipImageProcessorPil(size={"height": side, "width": side})
    return HierarQProcessor(images, tokenizer, tokenizer, tokenizer)


def small_model(
    processor: HierarQProcessor, slots: int, seed: int = 0, **values: Any
) -> HierarQModel:
    """Return a model in BLIP's layout and without dropout, unless `values` say otherwise."""
    sizes = {
        "hidden_size": WIDTH,
        "intermediate_size": 2 * WIDTH,
        "num_attention_heads": 2,
        "num_hidden_layers": LAYERS,
        "initializer_range": SPREAD,
    }
    text = sizes | {
        "vocab_size": len(processor.tokenizer),
        "hidden_dropout_prob": 0.0,
        "attention_probs_dropout_prob": 0.0,
    }
    start = processor.tokenizer.cls_token_id
    decoder = tf.BertConfig(**text, is_decoder=True, add_cross_attention=True, bos_token_id=start)
    side = processor.image_processor.size["height"]
    defaults = {
        "vision_config": sizes | {"image_size": side, "patch_size": 16},
        "qformer_config": text | {"cross_attention_frequency": 1},
        "prompt_encoder_config": text,
        "text_config": decoder,
        "num_query_tokens": 0,
        "initializer_range": SPREAD,
        **{f"{bank}_slots": slots for bank in BANKS},
    }
    torch.manual_seed(seed)
    return HierarQModel(HierarQConfig(**defaults | values))
