"""What Transformers', peft's and TRL's trainers expect of a config or a model."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn
from transformers import GenerationConfig

USE_THE_COLLATOR = "With a trainer, pass data_collator=hierarq_hf.VideoCollator(processor)."
MODEL_CLASSES = "AutoModel", "AutoModelForImageTextToText", "AutoModelForMultimodalLM"


class SuitsTrainers:
    """Put it before Transformers' class among a config's bases."""

    keys_to_ignore_at_inference = ["last_hidden_state"]
    get_text_config: Any

    @property
    def pad_token_id(self) -> int | None:
        """`Seq2SeqTrainer` pads its predictions with it."""
        text = self.get_text_config()
        if text.pad_token_id is not None:
            return text.pad_token_id
        return text.eos_token_id[0] if isinstance(text.eos_token_id, list) else text.eos_token_id

    @pad_token_id.setter
    def pad_token_id(self, value: int | None) -> None:
        self.get_text_config().pad_token_id = value


def auto_map_of(config_class: str, model_class: str) -> dict[str, str]:
    """Return which of a checkpoint's own classes each Auto class loads."""
    return {"AutoConfig": config_class} | dict.fromkeys(MODEL_CLASSES, model_class)


def given_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return `forward`'s other arguments, less those that peft passes as None."""
    given = {name: value for name, value in arguments.items() if value is not None}
    if "inputs_embeds" in given:
        raise ValueError(
            "HierarQ makes its own inputs_embeds from the video and the prompt, so prompt tuning "
            "can't be used. LoRA can."
        )
    return given


@contextmanager
def inputs_of(head: nn.Module) -> Iterator[list[Tensor]]:
    """Collect the hidden states that this thread gives a language model's head.

    TRL computes its own logits from them. A model's last layer would not do: some scale or
    transform its output first.
    """
    collected: list[Tensor] = []
    thread = threading.get_ident()

    def collect(_head: nn.Module, arguments: tuple[Tensor, ...]) -> None:
        if threading.get_ident() == thread:
            collected.append(arguments[0])

    with head.register_forward_pre_hook(collect):
        yield collected


def limit_the_answer_alone(settings: GenerationConfig) -> None:
    """Make `max_length` count only new tokens, as `Seq2SeqTrainer`'s user means it."""
    if settings.max_length is not None and settings.max_new_tokens is None:
        settings.max_new_tokens = settings.max_length
    settings.max_length = None


def without_first(output: Any, tokens: int) -> Any:
    """Return the output of `generate`, with so many tokens dropped from each sequence's front."""
    if isinstance(output, Tensor):
        return output[:, tokens:]
    output.sequences = output.sequences[:, tokens:]
    return output
