"""The sizes of a HierarQ model, and a switch for each of the paper's ablations."""

from typing import Any, Literal

from huggingface_hub.dataclasses import strict
from transformers import (
    AutoConfig,
    BertConfig,
    InstructBlipQFormerConfig,
    PreTrainedConfig,
)
from transformers.configuration_utils import SubConfigSpec
from transformers.image_utils import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

from .hub.pushing import HubMixin
from .memory import RULES
from .shared.trainer_support import SuitsTrainers, auto_map_of

FORMAT_VERSION = 4
# A short video is mostly one scene, in which a probe's scores differ by chance, and all frames
# together give the better answer.
SHORT_VIDEO_MARGIN = 5.0
BLIP_VISION = "instructblip_vision_model"  # BLIP's ViT and InstructBLIP's are one architecture.
AUTO_MAP = auto_map_of("configuration_hierarq.HierarQConfig", "modeling_hierarq.HierarQModel")


@strict
class HierarQConfig(HubMixin, SuitsTrainers, PreTrainedConfig):
    """Configuration of a `HierarQModel`. The defaults are the paper's model.

    Args:
        vision_config: The frozen ViT.
        qformer_config: The shape of each of the two Q-Formers.
        prompt_encoder_config: The frozen BERT that encodes the prompt and its nouns.
        text_config: The language model.
        num_query_tokens: Learned queries that read each frame. With 0, as in BLIP, the prompt's
            own tokens read it.
        patch_grid: If set, a frame's tokens are the ViT's summary of it, and its patches averaged
            over so many rows and columns. 0 leaves the summary alone.
        first_token_id: If set, a decoder reads this token before the video's. A decoder parks its
            spare attention on whatever comes first, and heeds a video far less if that is it.
        image_mean, image_std: What the model normalises uint8 frames with.
        use_entity_stream, use_scene_stream: With one off, the other is a standard Q-Former.
        use_entity_modulator, use_scene_modulator: Off, a stream reads the ViT's features as is.
        modulator_layers: Layers in which the text attends to the frame.
        modulator_output: "patches" writes the result back onto the frame's tokens; "text" is the
            paper's literal formula, which returns the text's tokens.
        fusion: "hierarchy" lets the scene Q-Former attend to the entity Q-Former; "concat" gives
            the language model the tokens of both.
        extra_qformer_layers: Gated layers on top of the pretrained ones, to enlarge a Q-Former.
        entity_visual_slots, entity_query_slots, scene_visual_slots, scene_query_slots: The size
            of each bank; 0 switches it off.
        entity_visual_rule, entity_query_rule, scene_visual_rule, scene_query_rule: What a full
            bank does: a key of `memory.RULES`. "relevance" is for visual banks.
        learned_relevance: Whether the scene modulator also scores each frame, so that training
            teaches the scene stream's merged banks what to keep. Under the "relevance" rule the
            score is added to the probe's; under "merge" it is the only one.
        short_video_margin: Under the "relevance" rule, in a video's first 30 seconds, slots that
            score up to this much below the best are read alike. No gradient reaches their scores.
        stores_scorer: Whether the weights include the frozen copy that scores relevance.
        use_time_encoding: Whether visual banks carry each frame's time.
        chunk_frames: Frames computed together. It trades memory for speed, and never the result.
        gradient_frames: If set, gradients reach only this many of a video's last frames.
        source: The checkpoint that the model was converted from.
        parts: Of a model that was joined from parts, the name and the licence of each.
        untrained_ids: The tokens with which such a model says that it is untrained.
        format_version: The layout of this file and of the weights beside it.
    """

    model_type = "hierarq"
    carried_modules = "configuration_hierarq", "modeling_hierarq"
    sub_configs_defaults = {
        "vision_config": SubConfigSpec(AutoConfig, model_type=BLIP_VISION),
        "qformer_config": InstructBlipQFormerConfig,
        "prompt_encoder_config": BertConfig,
        "text_config": SubConfigSpec(config_class=AutoConfig, model_type="llama"),
    }

    vision_config: Any = None
    qformer_config: Any = None
    prompt_encoder_config: Any = None
    text_config: Any = None
    num_query_tokens: int = 32
    patch_grid: int | None = None
    first_token_id: int | None = None
    image_mean: list[float] | tuple[float, ...] = tuple(OPENAI_CLIP_MEAN)
    image_std: list[float] | tuple[float, ...] = tuple(OPENAI_CLIP_STD)

    use_entity_stream: bool = True
    use_scene_stream: bool = True
    use_entity_modulator: bool = True
    use_scene_modulator: bool = True
    modulator_layers: int = 2
    modulator_output: Literal["patches", "text"] = "patches"
    fusion: Literal["hierarchy", "concat"] = "hierarchy"
    extra_qformer_layers: int = 0

    entity_visual_slots: int = 10
    entity_query_slots: int = 10
    scene_visual_slots: int = 10
    scene_query_slots: int = 10
    entity_visual_rule: str = "fifo"
    entity_query_rule: str = "fifo"
    scene_visual_rule: str = "merge"
    scene_query_rule: str = "merge"
    learned_relevance: bool = False
    short_video_margin: float | int = SHORT_VIDEO_MARGIN
    stores_scorer: bool = False
    use_time_encoding: bool = True

    chunk_frames: int = 16
    gradient_frames: int | None = None
    initializer_range: float = 0.02
    source: str | None = None
    parts: dict[str, str | None] | None = None
    untrained_ids: list[int] | None = None
    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**{"auto_map": dict(AUTO_MAP), **kwargs})

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        # Checked first: a newer file may hold values that fail validation with a vaguer message.
        if (version := config_dict.get("format_version", FORMAT_VERSION)) > FORMAT_VERSION:
            raise ValueError(
                f"This checkpoint has format version {version}, and this hierarq_hf reads up to "
                f"{FORMAT_VERSION}. Upgrade hierarq_hf."
            )
        return super().from_dict(config_dict, **kwargs)

    def update(self, values: dict[str, Any]) -> None:
        """Set values. For a part's config, a dict changes only the values that it has."""
        for name, value in values.items():
            if name in self.sub_configs and isinstance(value, dict):
                getattr(self, name).update(value)
            else:
                setattr(self, name, value)

    def validate_architecture(self) -> None:
        if not (self.use_entity_stream or self.use_scene_stream):
            raise ValueError("Set use_entity_stream or use_scene_stream: the model needs a stream.")
        least = {"modulator_layers": 1, "chunk_frames": 1, "gradient_frames": 1}
        least |= {"num_query_tokens": 0, "extra_qformer_layers": 0, "short_video_margin": 0}
        least["patch_grid"] = 0
        for bank in "entity_visual", "entity_query", "scene_visual", "scene_query":
            least[f"{bank}_slots"] = 0
            if (rule := getattr(self, f"{bank}_rule")) not in RULES:
                raise ValueError(f"{bank}_rule is {rule!r}; choose one of {', '.join(RULES)}.")
            if rule == "relevance" and bank.endswith("query"):
                raise ValueError(f"{bank}_rule can't be {rule!r}, which is for visual banks.")
        for name, minimum in least.items():
            if (value := getattr(self, name)) is not None and value < minimum:
                raise ValueError(f"{name} is {value}; it must be at least {minimum}.")
        if self.learned_relevance and not self.can_learn_relevance:
            raise ValueError(
                "learned_relevance needs the scene stream, its modulator, and a visual bank with "
                'slots whose rule is "merge" or "relevance".'
            )

    @property
    def can_learn_relevance(self) -> bool:
        has_modulator = self.use_scene_stream and self.use_scene_modulator
        weighs_frames = self.scene_visual_rule in ("merge", "relevance")
        return has_modulator and weighs_frames and self.scene_visual_slots > 0

    @property
    def has_hierarchy(self) -> bool:
        return self.fusion == "hierarchy" and self.use_entity_stream and self.use_scene_stream

    @property
    def uses_relevance(self) -> bool:
        """Whether a bank goes by the probes' scores."""
        return (self.use_entity_stream and self.entity_visual_rule == "relevance") or (
            self.use_scene_stream and self.scene_visual_rule == "relevance"
        )

    @property
    def decoder_cross_attends(self) -> bool:
        """Whether the language model reads the video by cross-attention (BLIP), not as a prefix."""
        return getattr(self.text_config, "add_cross_attention", False)
