"""HierarQ for Transformers. Importing this package registers it with the Auto classes."""

from typing import Any

from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForImageTextToText,
    AutoModelForMultimodalLM,
    AutoProcessor,
)

from .archive.glancer import Glancer
from .archive.searching import Archive, Match
from .asking.chapters import find_chapters
from .asking.demo_clip import write_demo_clip
from .asking.finding import find_moments
from .asking.many_questions import answer_questions
from .chat.computed.chapter_titles import Chapter
from .chat.recall.state import HierarQChatState
from .configuration_hierarq import HierarQConfig
from .configuration_hierarq_chat import HierarQChatConfig
from .data.collating import VideoCollator
from .live.alerts import Alert, Watcher, watch_for
from .live.sources import LiveSource
from .live.stream import LiveStream
from .modeling_hierarq import HierarQModel
from .modeling_hierarq_chat import HierarQChatModel
from .processing_hierarq import HierarQProcessor
from .processing_hierarq_chat import HierarQChatProcessor
from .qformer.state import HierarQState
from .remote.model import ServerModel
from .remote.processor import ServerProcessor
from .screen.reading import read_screens
from .shared.answers import Answer
from .shared.evidence import Span
from .telemetry import turn_off_telemetry
from .text.lines import Line, SpeechError
from .text.speech import read_speech
from .video.errors import VideoError
from .video.frames_at_times import Frame
from .video.reading import read_frames

__version__ = "0.7.0"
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
    "ServerModel",
    "ServerProcessor",
    "Span",
    "SpeechError",
    "VideoCollator",
    "VideoError",
    "Watcher",
    "answer_questions",
    "find_chapters",
    "find_moments",
    "read_frames",
    "read_screens",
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


turn_off_telemetry()
_register(HierarQConfig, HierarQModel, HierarQProcessor)
_register(HierarQChatConfig, HierarQChatModel, HierarQChatProcessor)
