"""Which family a model, a config, a processor or a name is of."""

import os
from typing import Any

from ..configuration_hierarq import HierarQConfig
from ..configuration_hierarq_chat import HierarQChatConfig
from ..hub.checkpoint_files import ALIASES
from ..sources import is_paper_model
from .base import Family
from .chat import ChatFamily
from .paper import PaperFamily

FAMILIES_BY_TYPE: dict[str, type[Family]] = {
    HierarQConfig.model_type: PaperFamily,
    HierarQChatConfig.model_type: ChatFamily,
}
# Known without a look at their configs, which may need the Hub.
FAMILIES_BY_ALIAS: dict[str, type[Family]] = {
    alias: ChatFamily if alias == ChatFamily.default_model else PaperFamily for alias in ALIASES
}


def family_of(model: Any, processor: Any) -> Family:
    return family_for(model.config)(model, processor)


def family_for(config_or_processor: Any) -> type[Family]:
    """Not by its class: as a checkpoint's own code, it has classes of its own."""
    return FAMILIES_BY_TYPE[config_or_processor.model_type]


def family_named(name: str | os.PathLike, options: dict[str, Any] | None = None) -> type[Family]:
    """Return the family that a checkpoint, an adapter or a source loads as."""
    return PaperFamily if is_paper_model(name, options) else ChatFamily
