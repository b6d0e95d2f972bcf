"""HierarQ for Transformers. Importing this package registers it with the Auto classes."""

from typing import Any

from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForImageTextToText,
    AutoModelForMultimodalLM,
    AutoProcessor,
)

from .asking.alerts import Alert, Watcher, watch_for
from .asking.answering import Answer, answer_questions
from .asking.archive import Archive, Match
from .asking.chapters import find_chapters
from .asking.demo import write_demo_clip
from .asking.finding import find_moments
from .asking.glancer import Glancer
from .asking.live import LiveStream
from .asking.live_sources import LiveSource
from .chat_chapters import Chapter
from .chat_state import HierarQChatState
from .configuration_hierarq import HierarQConfig
from .configuration_hierarq_chat import HierarQChatConfig
from .data.collating import VideoCollator
from .evidence import Span
from .modeling_hierarq import HierarQModel
from .modeling_hierarq_chat import HierarQChatModel
from .processing_hierarq import HierarQProcessor
from .processing_hierarq_chat import HierarQChatProcessor
from .qformer_state import HierarQState
from .speech import read_speech
from .speech_lines import Line, SpeechError
from .telemetry import turn_off_telemetry
from .video import Frame, read_frames
from .video_errors import VideoError

__version__ = "0.4.0"
__all__ = [
    "Alert",
    "Answer",
    "Archive",
    "Chapter",
    "Frame",
    "Glancer",
    "HierarQChatConfig",
    "HierarQChatModel",
    "HierarQChatProcessor",
    "HierarQChatState",
    "HierarQConfig",
    "HierarQModel",
    "HierarQProcessor",
    "HierarQState",
    "Line",
    "LiveSource",
    "LiveStream",
    "Match",
    "Span",
    "SpeechError",
    "VideoCollator",
    "VideoError",
    "Watcher",
    "answer_questions",
    "find_chapters",
    "find_moments",
    "read_frames",
    "read_speech",
    "watch_for",
    "write_demo_clip",
]


def _register(config: Any, model: Any, processor: Any) -> None:
    AutoConfig.register(config.model_type, config, exist_ok=True)
    AutoModel.register(config, model, exist_ok=True)
    AutoModelForImageTextToText.register(config, model, exist_ok=True)
    AutoModelForMultimodalLM.register(config, model, exist_ok=True)
    AutoProcessor.register(config, processor, exist_ok=True)
    # A saved checkpoint carries the code, and loads where this package is not installed.
    config.register_for_auto_class()
    model.register_for_auto_class("AutoModel")
    processor.register_for_auto_class("AutoProcessor")


turn_off_telemetry()
_register(HierarQConfig, HierarQModel, HierarQProcessor)
_register(HierarQChatConfig, HierarQChatModel, HierarQChatProcessor)
