"""Handing the video's tokens to each kind of language model.

Vicuna takes them before the prompt, Flan-T5 likewise in its encoder, and BLIP's answer decoder
cross-attends to them (they are the prompt's own tokens, so it needs no other).
"""

import copy
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import (
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    DynamicCache,
    EncoderDecoderCache,
    GenerationConfig,
    PreTrainedConfig,
    PreTrainedModel,
)

from ..questions.tidying import IGNORED
from ..shared.trainer_support import without_first
from .layers import Tokens

ANSWERS_PER_PASS = 32
# The queries and values of every attention, as LLaMA, T5 and BERT call them; or, as in Phi,
# GPT-NeoX and GPT-2, the one matrix that also makes the keys.
LORA_TARGETS = (
    r"language_model\..*\.(q_proj|v_proj|q|v|query|value|qkv_proj|query_key_value|c_attn)"
)


def build_language_model(config: PreTrainedConfig) -> PreTrainedModel:
    auto = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
    model = auto.from_config(config)
    if not getattr(config, "scale_decoder_outputs", True):
        # Flan-T5 has a head of its own. Transformers ties it anyway, and any later `tie_weights()`
        # (peft and Accelerate call it) would overwrite it with the embeddings.
        model._tied_weights_keys = ties = dict(model._tied_weights_keys)
        del ties["lm_head.weight"], model.all_tied_weights_keys["lm_head.weight"]
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.detach().clone())
    return model


def after_token(model: Any, token_id: int, video: Tokens) -> Tokens:
    """Return the video's tokens, after one of the language model's own."""
    ids = torch.full_like(video.mask[:, :1], token_id, dtype=torch.long)
    first = model.get_input_embeddings()(ids).to(video.values)
    mask = torch.nn.functional.pad(video.mask, (1, 0), value=True)
    return Tokens(torch.cat([first, video.values], 1), mask)


def context_inputs(model: Any, video: Tokens, prompt: Tokens) -> dict[str, Any]:
    """Return the arguments that bring `model` to where the answer begins."""
    if getattr(model.config, "add_cross_attention", False):
        start = torch.full_like(prompt.values[:, :1], model.config.bos_token_id)
        return {
            "input_ids": start,
            "encoder_hidden_states": video.values.to(model.dtype),
            "encoder_attention_mask": video.mask.long(),
        }
    words = model.get_input_embeddings()(prompt.values)
    embeds = torch.cat([video.values.to(words), words], 1)
    mask = torch.cat([part.to(words.device) for part in (video.mask, prompt.mask)], 1)
    # Padding goes to the left, so that no gap parts the video, the prompt and the answer.
    rank = mask.to(torch.long, copy=True)
    if not model.config.is_encoder_decoder:
        # A decoder's tokens look only to their left, where padding would see nothing at all: the
        # row that `attention_bias` avoids. So the first token stays before it. Its positions skip
        # padding, so that gap changes nothing.
        rank[:, 0] = -1
    order = rank.argsort(dim=1, stable=True)
    return {
        "inputs_embeds": embeds.take_along_dim(order[..., None], 1),
        "attention_mask": mask.gather(1, order).long(),
    }


def teacher_forced(model: Any, context: dict[str, Any], labels: Tensor | None) -> dict[str, Any]:
    """Append the answer to `context`, so that the last logits predict `labels`, one for one."""
    answer = _answer_inputs(context, labels)
    if "input_ids" in context:  # BLIP's decoder, after its start token.
        return {**context, "input_ids": torch.cat([context["input_ids"], answer], 1)}
    mask = context["attention_mask"]
    if model.config.is_encoder_decoder:
        start = torch.full_like(mask[:, :1], model.config.decoder_start_token_id)
        return {**context, "decoder_input_ids": torch.cat([start, answer], 1)}
    embeds = torch.cat([context["inputs_embeds"], model.get_input_embeddings()(answer)], 1)
    mask = torch.cat([mask, torch.ones_like(answer)], 1)
    positions = (mask.cumsum(1) - 1).clamp(0)
    return {"inputs_embeds": embeds, "attention_mask": mask, "position_ids": positions}


def _answer_inputs(context: dict[str, Any], labels: Tensor | None) -> Tensor:
    """Return the answer's tokens that the model is fed: all but the last, or none."""
    rows = context["input_ids" if "input_ids" in context else "attention_mask"]
    if labels is None:
        return rows.new_empty(len(rows), 0)
    if ((labels[:, :-1] == IGNORED) & (labels[:, 1:] != IGNORED)).any():
        raise ValueError(
            "labels must be the answer alone, padded on the right with -100, and not aligned "
            "with the prompt. processor(..., text_target=answers) makes them."
        )
    return labels[:, :-1].clamp(0).to(rows.device)  # Any id will do where no loss is taken.


def with_decoder_ids(arguments: dict[str, Any], ids: Tensor) -> dict[str, Any]:
    """Return the result of `teacher_forced`, with the caller's own `ids` for the decoder."""
    for name in "input_ids", "decoder_input_ids":  # BLIP's name for them, and Flan-T5's.
        if name in arguments:
            return {**arguments, name: ids}
    raise ValueError("This language model has no decoder of its own. Pass labels.")


def answer_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the mean cross-entropy of `labels`, (batch, n), under the last n logits."""
    logits = logits[:, -labels.shape[1] :].flatten(0, 1)
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    return torch.nn.functional.cross_entropy(logits, labels.flatten().to(logits.device))


def only_last_logits(model: Any, count: int) -> dict[str, Tensor]:
    """Return the argument that spares the head all other positions, if the model has one."""
    can_spare = "logits_to_keep" in inspect.signature(type(model).forward).parameters
    # A number would give the head a slice with gaps, which it multiplies row by row.
    return {"logits_to_keep": torch.arange(-count, 0)} if can_spare else {}


def log_likelihoods(model: Any, context: dict[str, Any], labels: Tensor) -> Tensor:
    """Return the log-likelihood of each answer in `labels`, after a `context` of one row."""
    has_prefix = "inputs_embeds" in context and not model.config.is_encoder_decoder
    logits_for = _after_prefix(model, context) if has_prefix else partial(_anew, model, context)
    scores = []
    for part in labels.split(ANSWERS_PER_PASS):
        logits = logits_for(part).float()
        losses = torch.nn.functional.cross_entropy(
            logits.mT, part.to(logits.device), reduction="none"
        )
        scores.append(-losses.sum(1))
    return torch.cat(scores)


def _repeated(context: dict[str, Any], rows: int) -> dict[str, Any]:
    return {name: x.expand(rows, *x.shape[1:]) for name, x in context.items()}


def _anew(model: Any, context: dict[str, Any], labels: Tensor) -> Tensor:
    """Return the logits that predict `labels`, with the context read again for each answer."""
    inputs = teacher_forced(model, _repeated(context, len(labels)), labels)
    return model(**inputs, use_cache=False).logits[:, -labels.shape[1] :]


def _after_prefix(model: Any, context: dict[str, Any]) -> Callable[[Tensor], Tensor]:
    """Read a decoder's context once. Return what gives the logits that predict some labels."""
    length = context["attention_mask"].shape[1]
    prefix = model(
        **teacher_forced(model, context, None), use_cache=True, **only_last_logits(model, 1)
    )

    def logits_for(labels: Tensor) -> Tensor:
        first = prefix.logits[:, -1:].expand(len(labels), -1, -1)
        if labels.shape[1] == 1:
            return first
        inputs = teacher_forced(model, _repeated(context, len(labels)), labels)
        for name in "inputs_embeds", "position_ids":
            inputs[name] = inputs[name][:, length:]
        cache = copy.deepcopy(prefix.cache)
        cache.reorder_cache(torch.zeros(len(labels), dtype=torch.long))  # A copy for each answer.
        return torch.cat([first, model(**inputs, cache=cache, use_cache=True).logits], 1)

    return logits_for


def generate_answer(
    model: Any, context: dict[str, Any], settings: GenerationConfig, **kwargs: Any
) -> Any:
    """Run the language model's own `generate`, and drop the start token where it has one."""
    if "encoder_hidden_states" in context and settings.use_cache is not False:
        # BERT's default cache has no place for cross-attention.
        kwargs.setdefault("cache", EncoderDecoderCache(DynamicCache(), DynamicCache()))
    output = model.generate(**context, generation_config=settings, **kwargs)
    return without_first(output, int("input_ids" in context or model.config.is_encoder_decoder))


def saying(ids: list[int], settings: GenerationConfig) -> Callable[[int, Tensor], list[int]]:
    """Return a `prefix_allowed_tokens_fn` by which a decoder says `ids`, and ends."""
    ends = torch.tensor(settings.eos_token_id).flatten().tolist()
    return lambda _row, said: ids[len(said) : len(said) + 1] or ends
