"""HierarQ's memory, here, in front of a model behind an OpenAI-compatible server."""

import copy
import logging
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import nn
from transformers import GenerationConfig

from ..chat.answering import settled
from ..chat.computed.by_form import plan_for
from ..chat.computed.chapter_titles import Chapter, titled
from ..chat.computed.checking import needs_a_check
from ..chat.loading import GLANCER
from ..chat.loading_siglip import load_siglip
from ..chat.memory_mixin import MemoryMixin
from ..chat.read.briefing_text import without_doubt
from ..chat.recall.briefing import FOR_THE_WHOLE, PICTURES
from ..chat.recall.choosing_pictures import spread
from ..chat.recall.moments import Asked, moments_of
from ..chat.recall.plans import Plan, for_the_vlm, parts_for
from ..chat.recall.state import HierarQChatState
from ..chat.record.glances import unwrapped
from ..configuration_hierarq_chat import HierarQChatConfig
from ..hub.checkpoint_files import public_name
from ..shared.answers import Answer, Choices, chosen_answer, with_options
from ..shared.evidence import Span
from ..text.streaming import GrowingText
from .faults import TooLong
from .reader import ServerReader

MAX_NEW_TOKENS = 2048  # A model that can't stop thinking needs many.
logger = logging.getLogger(__name__)


class ServerModel(MemoryMixin, nn.Module):
    """It has `start`, `step` and `answer`, as `HierarQChatModel` does, and loads no VLM.

    Args:
        url: The server's base URL, such as "http://localhost:11434/v1".
        model: The name of a model there that takes pictures.
        key: By default the variable HIERARQ_SERVER_KEY, if it is set.
        glancer, dtype, device: The SigLIP, which runs here, as do Whisper and OCR.
        settings: Values of `HierarQChatConfig`.
    """

    config_class = HierarQChatConfig

    def __init__(
        self,
        url: str,
        model: str,
        key: str | None = None,
        *,
        glancer: str = GLANCER,
        dtype: torch.dtype = torch.float32,
        device: str | torch.device = "cpu",
        **settings: Any,
    ) -> None:
        from .client import Client  # The official client takes a second to import.

        super().__init__()
        if unknown := sorted(settings.keys() - HierarQChatConfig.__annotations__.keys()):
            raise ValueError(f"A chat model has no setting called {', '.join(unknown)}.")
        self.client, self.name_or_path = Client(url, model, key), str(glancer)
        self.glancer, self.glance_tokenizer = load_siglip(str(glancer), dtype, device)
        names = {
            "source": f"{model} at {self.client.host}",
            "glance_source": public_name(str(glancer)),
        }
        glance_config = copy.deepcopy(self.glancer.config)  # A parent resets its kind of attention.
        self.config = HierarQChatConfig(glance_config=glance_config, **names | settings)
        self.generation_config = GenerationConfig(max_new_tokens=MAX_NEW_TOKENS)
        # It is called while a reply is awaited, so a hook can stop that as it stops a VLM.
        self.waiting = nn.Identity()
        self._most_that_fit = FOR_THE_WHOLE * PICTURES

    def start(self, inputs: Mapping[str, Any]) -> HierarQChatState:
        """Return the state before any frame, for the prompts in `processor(text=...)`."""
        return self.begin(unwrapped(inputs["questions"]), unwrapped(inputs["prompts"]))

    def reader(self, pictures: int | None = None) -> ServerReader:
        """`pictures` takes the place of the config's."""
        config = copy.copy(self.config)
        config.pictures = pictures or config.pictures
        most = config.pictures or PICTURES
        return ServerReader(
            self.client,
            config,
            self.glancer,
            self.get_text_glances,
            most,
            lambda: self.waiting(None),
        )

    @torch.no_grad()
    def answer(
        self,
        state: HierarQChatState,
        options: Choices | None = None,
        *,
        rows: Sequence[int] | None = None,
        guess: bool = False,
        processor: Any = None,
        **generate_kwargs: Any,
    ) -> list[Answer]:
        """As `HierarQChatModel.answer`.

        Of the arguments of `generate`, it obeys `max_new_tokens`, `streamer` (a `TextStreamer`),
        and `do_sample` with `temperature` and `top_p`.
        """
        asked = with_options(range(len(state.rows)) if rows is None else rows, options)
        return [
            self._fitting(state, row, choices, guess, generate_kwargs) for row, choices in asked
        ]

    def _fitting(
        self,
        state: HierarQChatState,
        row: int,
        choices: Sequence[str],
        guess: bool,
        settings: dict[str, Any],
    ) -> Answer:
        """Answer, with fewer pictures each time that the server has no room for them."""
        pictures = None
        while True:
            reader = self.reader(pictures)
            asked = Asked(reader, state, row)
            plan = for_the_vlm(asked) if choices else plan_for(asked, guess)
            if len(plan.times) > self._most_that_fit:
                if pictures != self._most_that_fit:  # Choosing anew keeps those that matter most.
                    pictures = self._most_that_fit
                    continue
                plan = plan._replace(times=spread(plan.times, self._most_that_fit))
            try:
                if choices:
                    scores = reader.letter_scores(asked.prompt, parts_for(asked, plan), choices)
                    return chosen_answer(choices, scores, plan.evidence)
                return self._written(reader, asked, plan, guess, settings)
            except TooLong as error:
                if len(plan.times) <= 1:
                    raise
                self._most_that_fit = len(plan.times) // 2
                logger.warning(f"{error} From now on it is shown at most {self._most_that_fit}.")

    def _written(
        self, reader: ServerReader, asked: Asked, plan: Plan, guess: bool, settings: dict[str, Any]
    ) -> Answer:
        streamer, is_cut = settings.get("streamer"), False
        tidy = str.strip if plan.outline is None else without_doubt
        shown: Any = streamer and GrowingText(streamer.on_finalized_text, tidy)
        if plan.text is None:
            sampling = ("temperature", "top_p") if settings.get("do_sample") else ()
            text, is_cut = reader.reply(
                asked.prompt,
                parts_for(asked, plan, may_doubt=not guess),
                settings.get("max_new_tokens") or MAX_NEW_TOKENS,
                on_text=shown.add if shown and not needs_a_check(asked) else None,
                **{name: settings[name] for name in sampling if name in settings},
            )
            plan = settled(asked, plan, text, guess, breaks_off=is_cut)
        answer = Answer(plan.text or "", {}, plan.evidence)
        answer.sure, answer.is_cut = plan.is_sure, is_cut
        if streamer is not None:
            shown.send_up_to(answer.text)
            streamer.on_finalized_text("", stream_end=True)
        return answer

    @torch.no_grad()
    def chapters(self, state: HierarQChatState, row: int = 0) -> list[Chapter]:
        return titled(self.reader(), state.rows[row], state.end_ms(row))

    @torch.no_grad()
    def moments(self, state: HierarQChatState, threshold: float = 0.5, row: int = 0) -> list[Span]:
        return moments_of(Asked(self.reader(), state, row), threshold)
