"""Small random image encoders and causal models, from which `hierarq-small` can be joined."""

import torch
import transformers as tf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from hierarq_hf import HierarQModel, HierarQProcessor

from .tiny import LAYERS, SIDE, SLOTS, randomise

VIT = {**LAYERS, "hidden_size": 12, "image_size": SIDE, "patch_size": 4}
TOWER = {**LAYERS, "hidden_size": 12, "vocab_size": 9, "bos_token_id": 0, "eos_token_id": 1}
SQUARE = {"height": SIDE, "width": SIDE}
CROPPED = {"size": {"shortest_edge": SIDE + 4}, "crop_size": SQUARE}
ENCODERS = {
    "siglip": lambda: (
        tf.SiglipModel(tf.SiglipConfig(vision_config=VIT, text_config=TOWER)),
        tf.SiglipImageProcessorPil(size=SQUARE),
    ),
    "clip": lambda: (
        tf.CLIPModel(tf.CLIPConfig(vision_config=VIT, text_config=TOWER)),
        tf.CLIPImageProcessorPil(**CROPPED),
    ),
    # As the real one, it was trained at another size than its processor's.
    "dinov2": lambda: (
        tf.Dinov2Model(tf.Dinov2Config(**VIT | {"image_size": 2 * SIDE})),
        tf.BitImageProcessorPil(**CROPPED),
    ),
    "vit": lambda: (
        tf.ViTForImageClassification(tf.ViTConfig(**VIT)),
        tf.ViTImageProcessorPil(size=SQUARE),
    ),
}
DECODER = {**LAYERS, "hidden_size": 64, "intermediate_size": 64, "num_key_value_heads": 1}
DECODER |= {"vocab_size": 257, "head_dim": 16, "bos_token_id": 256, "eos_token_id": 256}
LANGUAGE_MODELS = {
    "llama": lambda: tf.LlamaConfig(**DECODER),
    "qwen": lambda: tf.Qwen3Config(**DECODER, tie_word_embeddings=True),
    "gemma": lambda: tf.Gemma3TextConfig(
        **DECODER, layer_types=["sliding_attention", "full_attention"]
    ),
}
QFORMER = {"hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 2}


def byte_tokenizer():
    """It has no token for padding, as Llama's has none."""
    names = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "<end>"]
    tokenizer = Tokenizer(models.BPE({name: index for index, name in enumerate(names)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return tf.PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<end>")


def write_parts(folder):
    for name, make in ENCODERS.items():
        encoder, images = make()
        randomise(encoder).save_pretrained(folder / name)
        images.save_pretrained(folder / name)
    for name, make in LANGUAGE_MODELS.items():
        randomise(tf.AutoModelForCausalLM.from_config(make())).save_pretrained(folder / name)
        byte_tokenizer().save_pretrained(folder / name)


def load(folder, vision="siglip", language="llama", dtype=torch.float64, **config):
    """Return an untrained model with small banks, and its processor. `folder` has a "bert" too."""
    parts = {"vision": vision, "language": language, "prompt_encoder": "bert"}
    where = {part: folder / name for part, name in parts.items()}
    sizes = SLOTS | {"qformer_config": QFORMER, "num_query_tokens": 4} | config
    model = HierarQModel.from_pretrained("hierarq-small", dtype=dtype, **where, **sizes)
    return model, HierarQProcessor.from_pretrained("hierarq-small", **where)


def as_if_trained(model):
    with torch.no_grad():
        model.language_projection.bias += 0.1
    return model
