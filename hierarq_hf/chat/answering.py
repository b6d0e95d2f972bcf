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
from .computed.checking import checked, needs_a_check
from .computed.multiple_choice import chosen_letter, option_scores
from .read.briefing_text import has_doubt, without_doubt
from .read.chat_template import defused
from .read.doubt_streamer import WithoutDoubt
from .read.vlm import VlmReader
from .recall.moments import Asked
from .recall.plans import Plan, for_the_vlm, parts_for
from .recall.state import HierarQChatState


class Generation(NamedTuple):
    """How answers are written."""

    settings: GenerationConfig
    most_computed_tokens: int | None  # Only a limit that the caller gave cuts a computed answer.
    options: dict[str, Any]  # Other arguments of the VLM's `generate`, such as a streamer.


class Written(NamedTuple):
    evidence: list[Span]
    sequences: list[Tensor]  # The answer's tokens, once for each of `num_return_sequences`.
    is_sure: bool
    output: Any = None  # Of the VLM's `generate`. An answer that is not in its words has none.


def write(reader: VlmReader, asked: Asked, generation: Generation, guess: bool = False) -> Written:
    """Plan an answer, and have the VLM write it unless it was computed."""
    wants_a_letter = asked.config.computes_answers and asked.question.wants_a_letter
    plan = (
        chosen_letter(reader, asked)
        if wants_a_letter and asked.has_video
        else plan_for(asked, guess)
    )
    if plan.text is not None:
        return _computed(reader, asked, plan, generation)
    settings, _, options = generation
    # Whoever asks for scores, or for several answers, wants the VLM's own.
    is_one_text = not (settings.return_dict_in_generate or (settings.num_return_sequences or 1) > 1)
    is_checked = is_one_text and not guess and needs_a_check(asked)
    if is_checked:  # Nothing that is streamed may be taken back.
        options = {name: value for name, value in options.items() if name != "streamer"}
    elif plan.outline is not None and options.get("streamer") is not None:
        options = options | {"streamer": WithoutDoubt(options["streamer"], reader.tokenizer)}
    output, length = reader.generate(
        *reader.filled(asked.prompt, parts_for(asked, plan, may_doubt=not guess)),
        asked.state.input_ids[asked.number],
        generation_config=settings,
        **options,
    )
    sequences = list(getattr(output, "sequences", output)[:, length:].cpu())
    said = written_answer(reader.tokenizer, sequences[0], settings.eos_token_id, plan.evidence)
    if not is_one_text:
        return Written(plan.evidence, sequences, not needs_a_check(asked), output)
    was_limited = said.is_cut and generation.most_computed_tokens is not None
    plan = settled(asked, plan, said.text, guess, breaks_off=said.is_cut and not was_limited)
    if plan.text == said.text:
        if is_checked:
            _stream(asked, sequences[0], generation)
        return Written(plan.evidence, sequences, plan.is_sure)
    if not is_checked:  # It has been streamed already, without its mark of doubt.
        generation = Generation(settings, None, {})
    return _computed(reader, asked, plan, generation)


def settled(asked: Asked, plan: Plan, text: str, guess: bool, breaks_off: bool) -> Plan:
    """Return the plan with what is shown of a reader's `text`, and whether that is sure."""
    if needs_a_check(asked) and not guess:
        return checked(asked, plan, text, breaks_off)
    if plan.outline is not None and has_doubt(text):  # Only a briefing asks for the mark.
        return plan._replace(text=without_doubt(text), is_sure=False)
    return plan._replace(text=text, is_sure=not needs_a_check(asked))


def _computed(reader: VlmReader, asked: Asked, plan: Plan, generation: Generation) -> Written:
    settings, most_tokens, _ = generation
    tokens = _tokens(reader.tokenizer, plan.text or "", settings)[:most_tokens]
    _stream(asked, tokens, generation)
    return Written(plan.evidence, [tokens] * (settings.num_return_sequences or 1), plan.is_sure)


def _stream(asked: Asked, tokens: Tensor, generation: Generation) -> None:
    if (streamer := generation.options.get("streamer")) is not None:
        streamer.put(asked.state.input_ids[asked.number][None].cpu())
        streamer.put(tokens)
        streamer.end()


def answer_to(
    reader: VlmReader, asked: Asked, options: Sequence[str], generation: Generation, guess: bool
) -> Answer:
    if options:
        plan = for_the_vlm(asked)
        scores = option_scores(reader, asked.prompt, parts_for(asked, plan), options)
        return chosen_answer(options, scores, plan.evidence)
    evidence, (ids, *_), is_sure, _ = write(reader, asked, generation, guess)
    answer = written_answer(reader.tokenizer, ids, generation.settings.eos_token_id, evidence)
    answer.sure = is_sure
    return answer


def generate_rows(reader: VlmReader, state: HierarQChatState, generation: Generation) -> Any:
    """Return the prompts, each followed by its answers, as one call of `generate` would.

    The VLM takes one prompt at a time, since each has its own number of pictures.
    """
    settings = generation.settings
    if generation.options.get("streamer") is not None and len(state.rows) > 1:
        raise ValueError("A streamer takes one prompt at a time.")
    rows = [
        write(reader, Asked(reader, state, number), generation) for number in range(len(state.rows))
    ]
    answers, outputs = [x for row in rows for x in row.sequences], [row.output for row in rows]
    pad = reader.tokenizer.pad_token_id if settings.pad_token_id is None else settings.pad_token_id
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
