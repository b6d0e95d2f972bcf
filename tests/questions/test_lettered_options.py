"""Lettered options in a prompt: how they are found, and that both families answer with a letter."""

import json

import pytest
from torch.testing import assert_close
from transformers import TextIteratorStreamer

from hierarq_hf import HierarQProcessor, LiveStream, answer_questions, read_frames
from hierarq_hf.questions.lettered_options import choice_in
from hierarq_hf.questions.recognising import recognise

from .. import tiny

QUESTION, OPTIONS = "What is the man holding?", ("a red cup", "a dog", "the ball")
LINES = "A. a red cup\nB. a dog\nC. the ball"
SELECT = "Select the best answer from the video. Respond with only the letter (A, B, or C)."
PROMPTS = [
    f"{QUESTION}\n{LINES}",
    f"{QUESTION}\n{LINES}\nAnswer with the option's letter from the given choices directly.\n",
    f"{SELECT}\n{QUESTION}\n{LINES}\nThe best answer is:",
    f"Question: {QUESTION}\nOptions:\n{LINES}\nAnswer with the option letter only.",
    f"{QUESTION}\n(A) a red cup\n(B) a dog\n(C) the ball\n\nOnly give the option.\nBest option: (",
    f"{QUESTION} A. a red cup B. a dog C. the ball",
    f"{QUESTION} (A) a red cup, (B) a dog, (C) the ball Answer with a letter.",
    f"{QUESTION} Options: A) a red cup; B) a dog; C) the ball",
    f"{QUESTION}\r\n\r\n- A: a red cup\r\n- B: a dog\r\n- C: the ball\r\n",
    f"{QUESTION}\na) a red cup\nb) a dog\nc) the ball",
    f"{QUESTION}\n**A.** a red cup\n**B.** a dog\n**C.** the ball\nWhat is your answer?",
    f"{QUESTION}\nA - a red cup\nB - a dog\nC - the ball\nOne letter, without explanation.",
    f"{QUESTION}\nA.a red cup\nB.a dog\nC.the ball",
    f"Carefully watch the video. Based on your observations, pick one.\n{QUESTION}\n{LINES}",
]
WITH_SUBTITLES = [
    f"Subtitles are below: \nWho are you?\nA: Me.\nB: Oh.\n{SELECT}\n{QUESTION}\n{LINES}\nAnswer:",
    f"Where is it at 1:30?\n<image>\nright now\n<image>\n{QUESTION}\n{LINES}\nAnswer with one.",
]


@pytest.mark.parametrize("prompt", PROMPTS + WITH_SUBTITLES)
def test_the_question_and_its_options_are_found(prompt):
    choice = choice_in(prompt)
    assert (choice.question, choice.options, choice.letters.upper()) == (QUESTION, OPTIONS, "ABC")
    assert choice.wants_a_letter and bool(choice.context) == (prompt in WITH_SUBTITLES)
    asked = recognise(prompt)
    assert (asked.focus, asked.window, asked.latest) == (QUESTION, None, "")


@pytest.mark.parametrize(
    "prompt, question, options",
    [
        ("Select the car's colour.\nA. Red\nB. Blue", "Select the car's colour.", ("Red", "Blue")),
        ("Which?\nA. Plan B. Really\nB. Plan A", "Which?", ("Plan B. Really", "Plan A")),
        (
            "In which order?\n(a) Rain\n(b) Sun\nA. (a) (b)\nB. (b) (a)",
            "In which order?\n(a) Rain\n(b) Sun",
            ("(a) (b)", "(b) (a)"),
        ),
        (
            "Why?\nA. To eat\nB. To stir. Choose a cup.",
            "Why?",
            ("To eat", "To stir. Choose a cup."),
        ),
        ("Who?\nHint: a pet.\nA. cat\nB. dog", "Who?\nHint: a pet.", ("cat", "dog")),
        ("What does he ask?\nA. Why?\nB. How?\nAnswer:", "What does he ask?", ("Why?", "How?")),
        ("Summarize it.\nA. Tea\nB. Rain\nGive the letter.", "Summarize it.", ("Tea", "Rain")),
        (
            f"Hi?\n{SELECT}\nSelect the true option.\nA. x\nB. y",
            "Select the true option.",
            ("x", "y"),
        ),
        ("He runs. Choose the reason.\nA. x\nB. y", "He runs. Choose the reason.", ("x", "y")),
        ("Who?\nChoose one:\nA. x\nB. y", "Who?", ("x", "y")),
        ("He holds a\nGive the letter.\nA. x\nB. y", "He holds a", ("x", "y")),
        ("A. cat\nB. dog\nWhich is shown?", "Which is shown?", ("cat", "dog")),
    ],
)
def test_unusual_choices(prompt, question, options):
    choice = choice_in(prompt)
    assert (choice.question, choice.options, choice.wants_a_letter) == (question, options, True)


@pytest.mark.parametrize(
    "prompt",
    [
        QUESTION,
        "Is it vitamin A. Or is it vitamin B. Tell me.",
        "Who wins, team A: the reds, or team B: the blues?",
        "Who is J. A. Smith? Is he B. Jones?",
        "Tell me: (a) who he is, (b) what he does.",
        f"{QUESTION}\n{LINES}\nProvide the letter, with a short explanation.",
        f"{QUESTION} You may choose more than one.\n{LINES}",
        "A: Hello.\nB: Hi.\nWhat is the speaker holding?",
        "Tell me two things.\nA. Who is there?\nB. What is he doing?",
        "Describe the video under these headings:\nA. People\nB. Places",
        f"{QUESTION}\n{LINES}\nThink step by step.",
        f"{QUESTION}\n{LINES}\nGive the letter and explain why.",
        f"What does he hold? Select all that apply.\n{LINES}",
    ],
)
def test_other_prompts_are_answered_in_words(prompt):
    assert not recognise(prompt).wants_a_letter


def test_options_leave_the_kind_of_a_question_which_chooses_its_pictures():
    about = "What is this video about?"
    assert recognise(f"{about}\n{LINES}").form == recognise(about).form == "overview"


@pytest.fixture(params=["chat", "base", "vicuna", "t5"])
def either(request, chat, root):
    if request.param == "chat":
        return chat
    if request.param == "base":
        return tiny.load(root, "blip", **tiny.BASE)
    return tiny.load(root, request.param)


def test_the_letter_and_evidence_are_those_of_the_question_with_options_apart(either, clip):
    for turn in range(3):  # A model that always said one letter would fail.
        options = OPTIONS[turn:] + OPTIONS[:turn]
        prompt = f"{SELECT}\n{QUESTION}\n(A) {options[0]}\n(B) {options[1]}\n(C) {options[2]}"
        questions = [prompt, QUESTION, QUESTION]
        lettered, apart, in_words = answer_questions(
            *either, read_frames(clip), questions, [[], options, []]
        )
        assert lettered.text.upper() == "ABC"[options.index(apart.text)]
        assert_close([x[:3] for x in lettered.evidence], [x[:3] for x in apart.evidence])
        assert in_words.text == answer_questions(*either, read_frames(clip), [QUESTION])[0].text


def test_a_letter_comes_by_every_route(either, clip, tmp_path):
    model, processor = either
    text = WITH_SUBTITLES[0]
    content = [{"type": "text", "text": text}, {"type": "video", "path": str(clip)}]
    inputs = processor.apply_chat_template(
        [{"role": "user", "content": content}],
        add_generation_prompt=True,
        tokenize=True,
        return_dict=True,
    )
    streamer = TextIteratorStreamer(processor.tokenizer, True, skip_special_tokens=True)
    output = model.generate(**inputs, streamer=streamer, return_dict_in_generate=True)
    letter = "".join(streamer).strip()
    assert letter.upper() in ("A", "B", "C")
    assert processor.decode(output.sequences[0], skip_special_tokens=True).endswith(letter)

    stream = LiveStream(model, processor, [text])
    stream.add_frames(read_frames(clip))
    stream.save(tmp_path / "stream")
    resumed = LiveStream.load(tmp_path / "stream", model, processor).answers()[text]
    assert resumed == stream.answers()[text] and resumed.text.upper() in ("A", "B", "C")


def test_the_papers_family_learns_and_scores_a_letter_as_its_option(loaded):
    model, processor = loaded
    video, prompt = tiny.video(2), PROMPTS[0]
    expected = model(**processor(videos=video, text=QUESTION, text_target="a dog")).loss
    for answer in "B", "(B) a dog", "a dog":
        assert model(**processor(videos=video, text=prompt, text_target=answer)).loss == expected
    letters = processor.tokenize_answers(["B"])
    assert model(**processor(videos=video, text=prompt), labels=letters).loss.allclose(expected)


def test_a_checkpoint_from_before_options_were_read_keeps_its_whole_prompts(checkpoints, tmp_path):
    def length(folder, **settings):
        processor = HierarQProcessor.from_pretrained(folder, **settings)
        return processor(text=PROMPTS[0])["input_ids"].shape[1]

    HierarQProcessor.from_pretrained(checkpoints["blip"]).save_pretrained(tmp_path)
    short = length(tmp_path)
    saved = json.loads((tmp_path / "processor_config.json").read_text())
    del saved["read_options"]
    (tmp_path / "processor_config.json").write_text(json.dumps(saved))
    assert length(tmp_path) > short == length(tmp_path, read_options=True)
