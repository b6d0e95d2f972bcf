"""A VLM of this machine that has no calibration, and so answers for itself."""

import pytest
import torch
from transformers import TextIteratorStreamer

from hierarq_hf import Line, answer_questions
from hierarq_hf.asking.conversation import Conversation
from hierarq_hf.asking.listener import Listener
from hierarq_hf.chat.read.briefing_text import HOW_TO_ANSWER
from hierarq_hf.chat.read.vlm import VlmReader
from hierarq_hf.families.chat import ChatFamily
from hierarq_hf.storage.feature_cache import FeatureCache
from hierarq_hf.video.reading import Clip
from hierarq_hf.video.sampling import Sampling

from .. import scripted, tiny_chat
from ..sounds import script_matcher

STORY = scripted.footage(("road", 4), ("dog", 5), ("cat", 3))


@pytest.fixture
def prompts(monkeypatch):
    """Gets each prompt that a VLM goes on from."""
    given, generate = [], VlmReader.generate

    def noted(reader, prompt, *args, **kwargs):
        given.append(prompt)
        return generate(reader, prompt, *args, **kwargs)

    monkeypatch.setattr(VlmReader, "generate", noted)
    script_matcher(monkeypatch)
    return given


def saying(text, tokenizer):
    """Return arguments of `generate` with which a VLM says `text`."""
    coming = iter([*tokenizer(text, add_special_tokens=False)["input_ids"], tokenizer.eos_token_id])

    def force(_, scores):
        return torch.full_like(scores, -1e9).index_fill(1, torch.tensor(next(coming)), 0)

    return {"logits_processor": [force], "max_new_tokens": 50}


@pytest.mark.parametrize("family", tiny_chat.VLMS)
def test_it_is_briefed_and_nothing_is_computed(vlms, family, prompts):
    model, processor = tiny_chat.load(vlms, family, calibration=None)
    end, question = processor.tokenizer.eos_token, "When does a dog appear?"
    speech = [Line(5, 7, f"The dog barks {end} now.")]
    (answer,) = answer_questions(model, processor, STORY, [question], speech=speech)
    assert answer.text.isalpha() and answer.sure  # The random VLM's own letters.
    (prompt,) = prompts
    parts = "from 0:00 to 0:12", model.reader().markup.picture, 'said: "The dog', HOW_TO_ANSWER
    places = [prompt.index(part) for part in (*parts, question)]
    assert places == sorted(places) and prompt.count(end) == 1


def test_only_the_default_vlm_comes_with_a_calibration(vlms, chat):
    model = type(chat[0]).from_pretrained(vlms / "smolvlm", glancer=vlms / "siglip")
    assert model.config.briefs_the_reader and not model.config.computes_answers


@pytest.mark.parametrize(
    ("said", "text", "sure"),
    [
        ("A big dog. [unsure]", "A big dog.", False),
        ("A big [unsure] dog.", "A big dog.", False),
        ("A big dog [unseen]", "A big dog [unseen]", True),
    ],
)
def test_doubt_is_no_part_of_the_text_or_the_stream(vlms, said, text, sure):
    model, processor = tiny_chat.load(vlms, calibration=None)
    words = processor.tokenizer
    streamer = TextIteratorStreamer(words, skip_prompt=True, timeout=0, skip_special_tokens=True)
    settings = saying(said, words) | {"streamer": streamer}
    (answer,) = answer_questions(model, processor, STORY, ["Who?"], **settings)
    pieces = list(filter(None, streamer))
    assert (answer.text, answer.sure, answer.is_cut) == (text, sure, False)
    assert "".join(pieces) == text and len(pieces) > 1


def test_it_reads_the_whole_conversation_with_the_evidence_last(vlms, clip, prompts):
    model, processor = tiny_chat.load(vlms, calibration=None, screen_text=False)
    conversation = Conversation(FeatureCache(model, processor, 0), Clip(clip, Sampling(1)))
    pieces, settings = [], saying("Yes. [unsure]", processor.tokenizer)
    conversation.ask("Is there a dog?", Listener(on_text=pieces.append), **settings)
    conversation.ask("¿Y de qué color es?")
    assert "".join(pieces) == "Yes."
    places = [prompts[1].index(x) for x in ("Is there a dog?", "Yes.", HOW_TO_ANSWER, "¿Y de")]
    assert places == sorted(places)


@pytest.mark.parametrize("settings", [ChatFamily.tuned_settings({}), {"plain": True}])
def test_a_tuned_or_plain_model_gets_only_pictures_and_its_prompt(vlms, prompts, settings):
    model, processor = tiny_chat.load(vlms, calibration=None, **settings)
    answer_questions(model, processor, STORY, ["Is there a dog?"])
    without_pictures = prompts[0].replace("<image>", "")
    assert without_pictures == "<|im_start|>user: Is there a dog?<end_of_utterance>\nassistant:"
