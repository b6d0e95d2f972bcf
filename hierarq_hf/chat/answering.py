"""Making a prompt's answer, once: as words for `answer`, or as tokens for `generate`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import GenerationConfig
from transformers.generation import GenerateBeamDecoderOnlyOutput, GenerateDecoderOnlyOutput

from ..shared.answers import Answer, chosen_answer, written_answer
from ..shared.evidence import Span
from .computed.by_form import plan_for
from .computed.multiple_choice import option_scores
from .read.chat_template import defused
from .read.vlm import Looker
from .recall.moments import Asked
from .recall.plans import for_the_vlm, shown
from .recall.state import HierarQChatState


class Generation(NamedTuple):
    """How answers are written."""

    settings: GenerationConfig
    most_computed_tokens: int | None  # Only a limit that the caller gave cuts a computed answer.
    options: dict[str, Any]  # Other arguments of the VLM's `generate`, such as a streamer.


class Written(NamedTuple):
    evidence: list[Span]
    sequences: list[Tensor]  # The answer's tokens, once for each of `num_return_sequences`.
    output: Any = None  # Of the VLM's `generate`. A computed answer has none.


def write(asked: Asked, generation: Generation, guess: bool = False) -> Written:
    """Plan an answer, and have the VLM write it unless it was computed."""
    settings, most_computed_tokens, options = generation
    plan, prompt_ids = plan_for(asked, guess), asked.state.input_ids[asked.number]
    if plan.text is None:
        output, length = asked.looker.generate(
            *shown(asked, plan), prompt_ids, generation_config=settings, **options
        )
        sequences = getattr(output, "sequences", output)[:, length:].cpu()
        return Written(plan.evidence, list(sequences), output)
    tokens = _tokens(asked.looker.tokenizer, plan.text, settings)[:most_computed_tokens]
    if (streamer := options.get("streamer")) is not None:
        streamer.put(prompt_ids[None].cpu())
        streamer.put(tokens)
        streamer.end()
    return Written(plan.evidence, [tokens] * (settings.num_return_sequences or 1))


def answer_to(asked: Asked, options: Sequence[str], generation: Generation, guess: bool) -> Answer:
    if options:
        plan = for_the_vlm(asked)
        return chosen_answer(options, option_scores(asked, plan, options), plan.evidence)
    evidence, (ids, *_), _ = write(asked, generation, guess)
    return written_answer(asked.looker.tokenizer, ids, generation.settings.eos_token_id, evidence)


def generate_rows(looker: Looker, state: HierarQChatState, generation: Generation) -> Any:
    """Return the prompts, each followed by its answers, as one call of `generate` would.

    The VLM takes one prompt at a time, since each has its own number of pictures.
    """
    settings = generation.settings
    if generation.options.get("streamer") is not None and len(state.rows) > 1:
        raise ValueError("A streamer takes one prompt at a time.")
    rows = [write(Asked(looker, state, number), generation) for number in range(len(state.rows))]
    answers, outputs = [x for row in rows for x in row.sequences], [row.output for row in rows]
    pad = looker.tokenizer.pad_token_id if settings.pad_token_id is None else settings.pad_token_id
    padded = pad_sequence(answers, batch_first=True, padding_value=pad or 0)
    prompts = state.input_ids.repeat_interleave(settings.num_return_sequences or 1, 0)
    sequences = torch.cat([prompts, padded.to(prompts.device)], 1)
    if not settings.return_dict_in_generate:
        return sequences
    if len(outputs) == 1 and outputs[0] is not None:
        outputs[0].sequences = sequences
        return outputs[0]
    steps = {name: _by_step(outputs, name, padded.shape[1]) for name in ("scores", "logits")}
    if all(output and "sequences_scores" in output for output in outputs):
        scores = torch.cat([output.sequences_scores for output in outputs if output])
        return GenerateBeamDecoderOnlyOutput(sequences=sequences, sequences_scores=scores)
    return GenerateDecoderOnlyOutput(sequences=sequences, **steps)


def _tokens(tokenizer: Any, text: str, settings: GenerationConfig) -> Tensor:
    stops = settings.stop_strings or []
    for stop in [stops] if isinstance(stops, str) else stops:
        text = "".join(text.partition(stop)[:2])
    ids = tokenizer(defused(text, tokenizer), add_special_tokens=False)["input_ids"]
    end = torch.tensor(settings.eos_token_id if settings.eos_token_id is not None else [])
    return torch.tensor([*ids, *end.flatten().tolist()[:1]], dtype=torch.long)


def _by_step(outputs: list[Any], name: str, steps: int) -> tuple[Tensor, ...] | None:
    """Join the rows' scores, with zeros after a row's end. A computed answer has none to join."""
    rows = [output and output.get(name) for output in outputs]
    if not all(rows):
        return None
    return tuple(
        torch.cat([row[step] if step < len(row) else torch.zeros_like(row[0]) for row in rows])
        for step in range(steps)
    )
