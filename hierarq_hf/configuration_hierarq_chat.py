"""The parts of a chat model, and the sizes of its memory."""

from typing import Any

from huggingface_hub.dataclasses import strict
from transformers import AutoConfig, PreTrainedConfig, SiglipConfig
from transformers.configuration_utils import SubConfigSpec

from .hub.pushing import HubMixin
from .memory import RULES
from .shared.calibration import OWN_WORD, Calibration
from .shared.trainer_support import SuitsTrainers, auto_map_of
from .text.languages import language_name
from .text.matching import MATCHER
from .text.reranking import RERANKER, SPAN_READER
from .text.speech import WHISPER

# 2 adds the settings of speech and of cheaper glances, and 3 screens and a calibration.
CHAT_FORMAT_VERSION = 4
SMALL_WIDTH = 1024  # Of a small VLM's language model, such as the default's.
AUTO_MAP = auto_map_of(
    "configuration_hierarq_chat.HierarQChatConfig", "modeling_hierarq_chat.HierarQChatModel"
)


@strict
class HierarQChatConfig(HubMixin, SuitsTrainers, PreTrainedConfig):
    """Configuration of a `HierarQChatModel`, which is our extension and not the paper's model.

    Args:
        vlm_config: The vision-language model, whole and unchanged.
        glance_config: The SigLIP that glances at every frame.
        glance_size: The side, in pixels, of what SigLIP is shown. By default it is SigLIP's own.
        glance_reuse: A file's frame takes the last glance if no part of it has changed by more than
            this share of its contrast. With 0, every frame gets its own.
        pictures: The most that the VLM is shown for a question. By default it grows with the VLM.
        picture_margin: A slot is shown if it scores within this many logits of the best.
        picture_size: The longest side, in pixels, of a picture that is kept or shown.
        picture_options: Arguments for the VLM's processor. By default they turn its tiling off.
        long_slots, long_rule: The long-term bank's size, and its key in `memory.RULES`.
        short_slots: The short-term bank holds the latest frame, and so many before it.
        segments: The most parts that a timeline has.
        whisper, matcher: The models that write speech down, and that embed its sentences. They are
            no part of a checkpoint, and are loaded at the first speech.
        language: Of the speech, such as "de" or "german". By default Whisper finds it.
        subtitles: Whether a video's subtitles, if it has any, are read in place of its sound.
        screen_text: Whether the text on a file's screens is read.
        reranker: The cross-encoder that ranks English passages anew, if any. As `matcher` is, it is
            loaded when it is first needed.
        span_reader: The model for extractive question answering that chooses which of them is
            quoted in place of a small VLM's answer, if any.
        most_lines: The most sentences, heard or written, that a small VLM reads for a question.
        calibration: Values of `shared.calibration.Calibration`, if any were fitted for this VLM.
        computed_answers: Whether times, presence and overviews are worked out from the memory, and
            the VLM's other answers are checked. By default they are if there is a calibration.
        briefing: Whether a VLM that answers for itself gets timed evidence and instructions. If
            not, it gets a few pictures and its prompt, as in fine-tuning.
        lettered_options: Whether options are put to the VLM as a lettered choice. If not, each is
            scored as an answer, which suits a model that was trained on them.
        plain: The stock VLM: it is shown every frame, with the prompt untouched, and nothing is
            computed. Its state and its cost then grow with the video.
        chunk_frames: Frames computed together. It trades memory for speed, and never the result.
        source, glance_source: The checkpoints that the model was made from.
        source_licence, glance_licence: What their cards say.
        format_version: The layout of this file and of the weights beside it.
    """

    model_type = "hierarq_chat"
    carried_modules = "configuration_hierarq_chat", "modeling_hierarq_chat"
    sub_configs_defaults = {
        "vlm_config": SubConfigSpec(config_class=AutoConfig, model_type="smolvlm"),
        "glance_config": SiglipConfig,
    }

    vlm_config: Any = None
    glance_config: Any = None
    glance_size: int | None = None
    glance_reuse: float | int = 0
    pictures: int | None = None
    picture_margin: float | int = 5.0
    picture_size: int = 1024
    picture_options: dict[str, Any] | None = None
    long_slots: int = 16
    long_rule: str = "relevance"
    short_slots: int = 2
    segments: int = 64
    whisper: str = WHISPER
    matcher: str = MATCHER
    language: str | None = None
    subtitles: bool = True
    screen_text: bool = True
    reranker: str | None = RERANKER
    span_reader: str | None = SPAN_READER
    most_lines: int = 8
    calibration: dict[str, Any] | None = None
    computed_answers: bool | None = None
    briefing: bool = True
    lettered_options: bool = True
    plain: bool = False
    chunk_frames: int = 16
    source: str | None = None
    glance_source: str | None = None
    source_licence: str | None = None
    glance_licence: str | None = None
    format_version: int = CHAT_FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**{"auto_map": dict(AUTO_MAP), **kwargs})

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        if (version := config_dict.get("format_version", 1)) > CHAT_FORMAT_VERSION:
            raise ValueError(
                f"This checkpoint has format version {version}, and this hierarq_hf reads up to "
                f"{CHAT_FORMAT_VERSION}. Upgrade hierarq_hf."
            )
        if version < 3:
            # Every VLM had the default's calibration, and no briefing. A fine-tuned one, which
            # has no lettered options, learnt from prompts without any text of the screen.
            is_tuned = config_dict.get("lettered_options") is False
            as_it_was = {"calibration": {}, "briefing": False, "screen_text": not is_tuned}
            config_dict = as_it_was | config_dict
        if config_dict.get("reranker", RERANKER) is None:  # Whoever did without wants no download.
            config_dict = {"span_reader": None} | config_dict
        config_dict = config_dict | {"format_version": CHAT_FORMAT_VERSION}
        return super().from_dict(config_dict, **kwargs)

    def validate_architecture(self) -> None:
        if self.long_rule not in RULES:
            raise ValueError(f"long_rule is {self.long_rule!r}; choose one of {', '.join(RULES)}.")
        if unknown := sorted((self.calibration or {}).keys() - Calibration.__annotations__.keys()):
            raise ValueError(f"A calibration has no value called {', '.join(unknown)}.")
        if self.language:
            language_name(self.language)
        least = {"pictures": 1, "picture_margin": 0, "picture_size": 16, "long_slots": 1}
        least |= {
            "short_slots": 0,
            "segments": 4,
            "most_lines": 1,
            "chunk_frames": 1,
            "glance_reuse": 0,
        }
        least["glance_size"] = self.glance_config.vision_config.patch_size
        for name, minimum in least.items():
            if (value := getattr(self, name)) is not None and value < minimum:
                raise ValueError(f"{name} is {value}; it must be at least {minimum}.")

    def get_text_config(self, *args: Any, **kwargs: Any) -> Any:
        return self.vlm_config.get_text_config(*args, **kwargs)

    @property
    def most_pictures(self) -> int:
        """`pictures`, or its default: a larger language model makes use of more."""
        width = self.get_text_config().hidden_size
        return self.pictures or (4 if width <= SMALL_WIDTH else 8 if width < 3072 else 12)

    @property
    def reads_screens(self) -> bool:
        return self.screen_text and not self.plain

    @property
    def computes_answers(self) -> bool:
        wanted = (
            self.calibration is not None if self.computed_answers is None else self.computed_answers
        )
        return wanted and not self.plain

    @property
    def briefs_the_reader(self) -> bool:
        return self.briefing and not (self.computes_answers or self.plain)

    @property
    def fitted(self) -> Calibration:
        """The calibration in use. Computed answers can't do without one, and take the default's."""
        if self.calibration is None and not self.computed_answers:
            return OWN_WORD
        return Calibration(**self.calibration or {})
