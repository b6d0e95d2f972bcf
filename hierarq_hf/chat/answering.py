"""Answering each prompt of a batch, and returning the answers as one `generate` would."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import GenerationConfig
from transformers.generation import GenerateBeamDecoderOnlyOutput, GenerateDecoderOnlyOutput

from .computed.by_kind import plan_for
from .read.chat_template import defused
from .read.vlm import Looker
from .recall.choosing_pictures import Asked
from .recall.state import HierarQChatState


def generate_rows(
    looker: Looker,
    state: HierarQChatState,
    settings: GenerationConfig,
    most_computed_tokens: int | None,
    options: dict[str, Any],
) -> Any:
    """Return the prompts, each followed by its answers.

    The VLM takes one prompt at a time, since each has its own number of pictures.
    """
    copies, streamer = settings.num_return_sequences or 1, options.get("streamer")
    if streamer is not None and len(state.rows) > 1:
        raise ValueError("A streamer takes one prompt at a time.")
    answers, outputs = [], []
    for number in range(len(state.rows)):
        asked = Asked(looker, state, number)
        plan, output = plan_for(asked), None
        if plan.text is None:
            output, length = looker.generate(
                *asked.shown(plan),
                state.input_ids[number],
                generation_config=settings,
                **options,
            )
            answers += list(getattr(output, "sequences", output)[:, length:].cpu())
        else:
            answer = _tokens(looker.tokenizer, plan.text, settings)[:most_computed_tokens]
            answers += [answer] * copies
            if streamer is not None:
                streamer.put(state.input_ids.cpu())
                streamer.put(answer)
                streamer.end()
        outputs.append(output)
    pad = looker.tokenizer.pad_token_id if settings.pad_token_id is None else settings.pad_token_id
    padded = pad_sequence(answers, batch_first=True, padding_value=pad or 0)
    prompts = state.input_ids.repeat_interleave(copies, 0)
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
