"""The paper's model from parts: an image encoder, a causal language model, and new Q-Formers."""

import inspect
import os
from dataclasses import dataclass
from typing import Any

from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_MASKED_LM_MAPPING,
    MODEL_MAPPING,
    AutoConfig,
    AutoTokenizer,
    BlipImageProcessorPil,
    GenerationConfig,
    InstructBlipQFormerConfig,
    PreTrainedConfig,
)

from ..configuration_hierarq import FORMAT_VERSION, HierarQConfig
from ..hub.checkpoint_files import (
    DOWNLOAD_OPTIONS,
    FROM_PARTS,
    is_from_parts,
    licence_of,
    pick,
    public_name,
)
from ..shared.answers import UNTRAINED
from ..sources import Source

# By the option of `from_pretrained` that names another. The modulators have the width of the
# prompt's BERT, and with this one they cost a quarter of what they do with BERT-base.
DEFAULT_PARTS = {
    "vision": "google/siglip2-base-patch16-224",
    "language": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "prompt_encoder": "sentence-transformers/all-MiniLM-L6-v2",
}
QFORMER = {
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_attention_heads": 4,
    "num_hidden_layers": 2,
    "cross_attention_frequency": 1,
    "hidden_dropout_prob": 0.0,
    "attention_probs_dropout_prob": 0.0,
}
PATCH_GRID = 2
MAX_NEW_TOKENS = 64
# What the modulators, and the pooling of patches, read of an encoder's config.
VIT_SIZES = "hidden_size", "num_attention_heads", "layer_norm_eps", "patch_size"


def find_source(name: str | os.PathLike, kwargs: dict[str, Any]) -> Parts | Source | None:
    """Return what `name` is converted from, or None if it is a checkpoint or an adapter."""
    if is_from_parts(name):
        names = {part: os.fspath(kwargs.get(part) or x) for part, x in DEFAULT_PARTS.items()}
        if kwargs.get("revision") or kwargs.get("subfolder"):
            raise ValueError(f"{FROM_PARTS} has several parts, so no revision or subfolder.")
        return Parts(**names, options=pick(kwargs, DOWNLOAD_OPTIONS))
    if pick(kwargs, ("vision", "language")):
        raise ValueError(f"Only {FROM_PARTS} is made from a vision and a language model.")
    return Source.find(name, kwargs)


@dataclass(frozen=True)
class Parts:
    """The three pretrained models, by name. It is converted as a `Source` is."""

    vision: str
    language: str
    prompt_encoder: str
    options: dict[str, Any]  # DOWNLOAD_OPTIONS

    def _config(self, name: str) -> PreTrainedConfig:
        config = AutoConfig.from_pretrained(name, trust_remote_code=False, **self.options)
        if hasattr(config, "quantization_config"):
            raise ValueError(f"{name} is stored quantised. Quantise its original as you load that.")
        config.name_or_path = ""
        return config

    def vision_config(self) -> PreTrainedConfig:
        whole = self._config(self.vision)
        config = getattr(whole, "vision_config", whole)  # CLIP and SigLIP also have a text tower.
        refusal = f"{self.vision} can't be the image encoder"
        is_vit = all(isinstance(getattr(config, size, None), int | float) for size in VIT_SIZES)
        if not is_vit or type(config) not in MODEL_MAPPING:
            raise ValueError(
                f"{refusal}: it is a {whole.model_type} model, and no plain vision transformer "
                "such as SigLIP, DINOv2 or CLIP."
            )
        inputs = inspect.signature(MODEL_MAPPING[type(config)].forward).parameters
        takes_other_shapes = "spatial_shapes" in inputs or hasattr(config, "num_frames")
        if "pixel_values" not in inputs or takes_other_shapes:
            raise ValueError(f"{refusal}: it doesn't take whole pictures of one size.")
        if getattr(config, "mask_ratio", 0):
            raise ValueError(f"{refusal}: it hides most patches, at random.")
        return config

    def text_config(self) -> PreTrainedConfig:
        config = self._config(self.language)
        refusal = f"{self.language} can't be the language model"
        is_masked = type(config) in MODEL_FOR_MASKED_LM_MAPPING
        if (
            type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING
            or is_masked
            or config.is_encoder_decoder
        ):
            raise ValueError(
                f"{refusal}: it is a {config.model_type} model, and no causal one such as Llama, "
                "Qwen or Gemma."
            )
        if config.get_text_config() is not config:
            raise ValueError(f"{refusal}: it has senses of its own. Name one for text alone.")
        inputs = inspect.signature(MODEL_FOR_CAUSAL_LM_MAPPING[type(config)].forward).parameters
        if not {"inputs_embeds", "position_ids"} <= inputs.keys():
            raise ValueError(f"{refusal}: it takes no embeddings with positions of their own.")
        return config

    def prompt_encoder_config(self) -> PreTrainedConfig:
        config = self._config(self.prompt_encoder)
        if config.model_type != "bert":
            raise ValueError(
                f"{self.prompt_encoder} can't be the prompt's encoder: it is a "
                f"{config.model_type} model, and no BERT."
            )
        return config

    def image_processor(self) -> Any:
        """Frames have the encoder's own size and colours, but are squeezed and never cropped."""
        own, _ = BlipImageProcessorPil.get_image_processor_dict(self.vision, **self.options)
        size = own["crop_size"] if own.get("do_center_crop") else own["size"]
        side = min(filter(None, size.values())) if isinstance(size, dict) else size
        colours = pick(own, ("image_mean", "image_std", "resample"))
        return BlipImageProcessorPil(size={"height": side, "width": side}, **colours)

    def tokenizer(self) -> Any:
        tokenizer = AutoTokenizer.from_pretrained(self.language, **self.options)
        if tokenizer.eos_token is None:
            raise ValueError(f"{self.language} has no token with which an answer could end.")
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        tokenizer.add_bos_token = False  # The model puts it before the video, not after.
        return tokenizer

    def processor_parts(self) -> dict[str, Any]:
        self.vision_config(), self.text_config(), self.prompt_encoder_config()  # They may refuse.
        words = AutoTokenizer.from_pretrained(self.prompt_encoder, **self.options)
        return {
            "image_processor": self.image_processor(),
            "tokenizer": self.tokenizer(),
            "qformer_tokenizer": words,
            "prompt_tokenizer": words,
        }

    def configs(self, version: int = FORMAT_VERSION) -> tuple[HierarQConfig, GenerationConfig]:
        vision, text, bert = self.vision_config(), self.text_config(), self.prompt_encoder_config()
        images, tokenizer = self.image_processor(), self.tokenizer()
        names = self.vision, self.language, self.prompt_encoder
        first_token = tokenizer.bos_token or tokenizer.pad_token  # Qwen's parts its documents.
        reads = {"vocab_size": bert.vocab_size, "encoder_hidden_size": vision.hidden_size}
        config = HierarQConfig(
            vision_config=vision,
            qformer_config=InstructBlipQFormerConfig(**QFORMER, **reads),
            prompt_encoder_config=bert,
            text_config=text,
            patch_grid=PATCH_GRID,
            first_token_id=tokenizer.convert_tokens_to_ids(first_token),
            image_mean=list(images.image_mean),
            image_std=list(images.image_std),
            parts={public_name(name): licence_of(name, self.options) for name in names},
            untrained_ids=tokenizer.encode(UNTRAINED, add_special_tokens=False),
        )
        generation = GenerationConfig(
            max_new_tokens=MAX_NEW_TOKENS,
            pad_token_id=tokenizer.pad_token_id,
            eos_token_id=tokenizer.eos_token_id,
        )
        return config, generation
