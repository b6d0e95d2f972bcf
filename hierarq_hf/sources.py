"""The pretrained models that HierarQ starts from, and how their configs and names become ours."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from transformers import (
    AutoTokenizer,
    BertConfig,
    BlipConfig,
    BlipImageProcessorPil,
    GenerationConfig,
    InstructBlipConfig,
    InstructBlipQFormerConfig,
    InstructBlipVisionConfig,
    LlamaTokenizer,
    PreTrainedConfig,
)

from .configuration_hierarq import FORMAT_VERSION, HierarQConfig
from .hub.checkpoint_files import (
    DOWNLOAD_OPTIONS,
    REPO_OPTIONS,
    base_of,
    is_from_parts,
    pick,
    public_name,
    resolve_name,
)

PROMPT_ENCODER = "google-bert/bert-base-uncased"
IMAGE_SIZE = 224

# Applied in turn to a Q-Former tensor's name. Both sources write their layers as BERT does.
QFORMER_NAMES = {
    r"^encoder\.layer\.": "layers.",
    r"(word|position)_embeddings": r"\1s",
    r"(\d)\.attention\.": r"\1.query_attention.",
    r"(\d)\.crossattention\.": r"\1.visual_attention.",
    r"\.(?:self|attention)\.(query|key|value)": r".\1",
    r"(\d)\.intermediate(_query)?\.dense": r"\1.feed_forward\2.input",
    r"(\d)\.output(_query)?\.": r"\1.feed_forward\2.output.",
    r"output\.dense": "output",
    r"(output\.)?LayerNorm|layernorm": "norm",
}


@dataclass(frozen=True)
class Family:
    """What is particular to one kind of source."""

    configure: Callable[[dict[str, Any]], dict[str, Any]]  # Its config to HierarQConfig's values.
    names: dict[str, str]  # Applied in turn to a tensor's name. "qformer." goes to both streams.
    qformer_names: dict[str, str]  # Applied after QFORMER_NAMES.
    absent: tuple[str, ...] = ()  # Modules of ours that it has no weights for.
    qformer_tokenizer: str = ""  # Its subfolder.
    max_new_tokens: int = 256
    banks: dict[str, Any] = field(default_factory=dict)  # Where they are not the paper's.


def _copy(config: PreTrainedConfig, kind: type, **values: Any) -> Any:
    """Return a config of another `kind`, with the sizes that it shares with `config`."""
    own = set(kind.__dataclass_fields__) - set(PreTrainedConfig.__dataclass_fields__)  # type: ignore[attr-defined]
    return kind(**{name: getattr(config, name) for name in own if hasattr(config, name)} | values)


def _configure_blip(values: dict[str, Any]) -> dict[str, Any]:
    config = BlipConfig.from_dict(values)
    text, vision = config.text_config, config.vision_config
    reads = {"cross_attention_frequency": 1, "encoder_hidden_size": vision.hidden_size}
    return {
        "vision_config": _copy(vision, InstructBlipVisionConfig),
        "qformer_config": _copy(text, InstructBlipQFormerConfig, **reads),
        # BLIP's decoder is a BERT. Transformers' BLIP class ignores the mask of what it attends to.
        "text_config": _copy(text, BertConfig, is_decoder=True, add_cross_attention=True),
        "num_query_tokens": 0,
    }


def _configure_instructblip(values: dict[str, Any]) -> dict[str, Any]:
    # Vicuna's config pads with -1, which is no token. The tokenizer's id takes its place later.
    text = {**values["text_config"], "pad_token_id": None}
    config = InstructBlipConfig.from_dict({**values, "text_config": text})
    names = "vision_config", "qformer_config", "text_config", "num_query_tokens"
    return {name: getattr(config, name) for name in names}


FAMILIES = {
    "blip": Family(
        _configure_blip,
        names={r"^text_encoder\.": "qformer.", r"^text_decoder\.": "language_model."},
        qformer_names={},
        absent=("language_projection", "language_model.bert.embeddings.token_type_embeddings"),
        max_new_tokens=50,
        # With query banks, the Q-Former would have to run on every frame, not only for an answer.
        banks={"scene_visual_rule": "relevance", "scene_query_slots": 0},
    ),
    "instructblip": Family(
        _configure_instructblip,
        names={"^query_tokens$": "qformer.embeddings.queries.weight"},
        qformer_names={r"feed_forward\.": "text_feed_forward.", "_forward_query": "_forward"},
        qformer_tokenizer="qformer_tokenizer",
    ),
}


def is_paper_model(name: str | os.PathLike, options: dict[str, Any] | None = None) -> bool:
    """Whether a checkpoint, adapter or source is of the paper's family."""
    options = pick(options or {}, REPO_OPTIONS)
    if is_from_parts(base := base_of(name, options)):
        return True
    values, _ = PreTrainedConfig.get_config_dict(base, **options)
    return values.get("model_type") in (HierarQConfig.model_type, *FAMILIES)


@dataclass(frozen=True)
class Source:
    """A checkpoint to convert, and the BERT that goes with it."""

    name: str
    values: dict[str, Any]  # Its config.json.
    prompt_encoder: str
    options: dict[str, Any]  # REPO_OPTIONS

    @classmethod
    def find(cls, name: str | os.PathLike, kwargs: dict[str, Any]) -> Source | None:
        """Return the source called `name`, or None if it is a HierarQ checkpoint or an adapter."""
        name, options = resolve_name(name), pick(kwargs, REPO_OPTIONS)
        if base_of(name, options) != name:
            return None
        values, _ = PreTrainedConfig.get_config_dict(name, **options)
        if (kind := values.get("model_type")) == HierarQConfig.model_type:
            return None
        architecture = (values.get("architectures") or [kind])[0]
        if kind not in FAMILIES or architecture == "BlipForConditionalGeneration":
            raise ValueError(
                f"{name} is a {architecture} model. HierarQ loads its own checkpoints, and "
                "converts those of BLIP-VQA and InstructBLIP. HierarQChatModel takes chat VLMs, "
                "and hierarq-small any image encoder and language model."
            )
        return cls(name, values, os.fspath(kwargs.get("prompt_encoder", PROMPT_ENCODER)), options)

    @property
    def family(self) -> Family:
        return FAMILIES[self.values["model_type"]]

    @property
    def prompt_encoder_options(self) -> dict[str, Any]:
        return pick(self.options, DOWNLOAD_OPTIONS)

    def image_processor(self) -> Any:
        processor = BlipImageProcessorPil.from_pretrained(self.name, **self.options)
        if processor.size["height"] > IMAGE_SIZE:  # BLIP's 384 px costs three times as much.
            processor.size.height = processor.size.width = IMAGE_SIZE
        return processor

    def tokenizer(self, subfolder: str = "") -> Any:
        folder = "/".join(filter(None, [self.options.get("subfolder"), subfolder]))
        tokenizer = AutoTokenizer.from_pretrained(self.name, **self.options | {"subfolder": folder})
        if isinstance(tokenizer, LlamaTokenizer):
            # InstructBLIP was trained to begin with its `bos_token`, </s>. A tokenizer.json made
            # from LLaMA's may still say <s>; setting this rewrites that template.
            tokenizer.add_bos_token = True
        return tokenizer

    def processor_parts(self) -> dict[str, Any]:
        options = self.prompt_encoder_options
        return {
            "image_processor": self.image_processor(),
            "tokenizer": self.tokenizer(),
            "qformer_tokenizer": self.tokenizer(self.family.qformer_tokenizer),
            "prompt_tokenizer": AutoTokenizer.from_pretrained(self.prompt_encoder, **options),
        }

    def configs(self, version: int = FORMAT_VERSION) -> tuple[HierarQConfig, GenerationConfig]:
        """Return the configs of a conversion. Adapters name the format `version` of their base."""
        images, tokenizer = self.image_processor(), self.tokenizer()
        bert = BertConfig.from_pretrained(self.prompt_encoder, **self.prompt_encoder_options)
        config = HierarQConfig(
            **self.family.configure(self.values),
            **(self.family.banks if version > 1 else {}),
            prompt_encoder_config=_copy(bert, BertConfig),
            image_mean=list(images.image_mean),
            image_std=list(images.image_std),
            source=public_name(self.name),
        )
        # The sources' configs disagree with their tokenizers, which are what training used.
        text, end = config.text_config, end_token_id(tokenizer)
        text.pad_token_id, text.eos_token_id = tokenizer.pad_token_id, end
        if tokenizer.bos_token_id is not None and not config.decoder_cross_attends:
            text.bos_token_id = tokenizer.bos_token_id
        generation = GenerationConfig(
            max_new_tokens=self.family.max_new_tokens,
            pad_token_id=text.pad_token_id,
            # InstructBLIP's Vicuna also ends an answer with 0, which its own code reads as </s>.
            eos_token_id=[end, 0] if isinstance(tokenizer, LlamaTokenizer) else end,
        )
        return config, generation


def end_token_id(tokenizer: Any) -> int:
    """Return the token that ends an answer. BLIP's is BERT's separator."""
    return tokenizer.sep_token_id if tokenizer.eos_token_id is None else tokenizer.eos_token_id
