"""HierarQ for Transformers. Importing this package registers it with the Auto classes."""

from transformers import AutoConfig, AutoModel, AutoModelForImageTextToText, AutoProcessor

from .asking.answering import Answer, answer_questions
from .asking.finding import find_moments
from .asking.live import LiveStream
from .asking.live_sources import LiveSource
from .configuration_hierarq import HierarQConfig
from .evidence import Span
from .modeling_hierarq import HierarQModel
from .processing_hierarq import HierarQProcessor
from .qformer_state import HierarQState
from .video import Frame, read_frames
from .video_errors import VideoError

__version__ = "0.2.0"
__all__ = [
    "Answer",
    "Frame",
    "HierarQConfig",
    "HierarQModel",
    "HierarQProcessor",
    "HierarQState",
    "LiveSource",
    "LiveStream",
    "Span",
    "VideoError",
    "answer_questions",
    "find_moments",
    "read_frames",
]

AutoConfig.register(HierarQConfig.model_type, HierarQConfig, exist_ok=True)
AutoModel.register(HierarQConfig, HierarQModel, exist_ok=True)
AutoModelForImageTextToText.register(HierarQConfig, HierarQModel, exist_ok=True)
AutoProcessor.register(HierarQConfig, HierarQProcessor, exist_ok=True)
# A saved checkpoint carries the code, and loads where this package is not installed.
HierarQConfig.register_for_auto_class()
HierarQModel.register_for_auto_class("AutoModel")
HierarQProcessor.register_for_auto_class("AutoProcessor")
