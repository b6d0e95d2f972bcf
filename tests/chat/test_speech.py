"""Answers about what is said, with a scripted matcher, so that the right ones are known."""

import pickle
import re

import pytest
import torch
from transformers import pipeline

from hierarq_hf import Line, LiveStream, answer_questions, find_chapters, find_moments
from hierarq_hf.chat.read.vlm import VlmReader
from hierarq_hf.chat.recall.outline import EDGE_LINES
from hierarq_hf.chat.recall.passages import PASSAGES
from hierarq_hf.chat.record import sentences
from hierarq_hf.questions.recognising import recognise
from hierarq_hf.shared.answers import CANNOT_HEAR

from .. import scripted
from ..scripted import footage
from ..sounds import (
    script_detector,
    script_matcher,
    script_whisper,
    voices,
    write_sound,
    write_talk,
)
from ..tiny_chat import load

FRAMES = footage(("road", 20), ("dog", 20), ("cat", 40))
SAID = [
    Line(1, 3, "Welcome."),
    Line(10, 12, "Next, the budget."),
    Line(12, 15, "We have nine euros."),
    Line(30, 33, "The exam lasts an hour."),
    Line(50, 52, "Mind the giraffe."),
    Line(70, 73, "So the budget is tight."),
]


@pytest.fixture(scope="module")
def parts(vlms):
    return load(vlms, segments=24, long_slots=6, chunk_frames=16)


@pytest.fixture(autouse=True)
def prompts(parts, monkeypatch):
    """What the VLM is asked to go on from, and with how many pictures."""
    scripted.install(monkeypatch, parts[0])
    script_matcher(monkeypatch)
    prompts, inputs = [], VlmReader.inputs

    def spy(reader, prompt, pictures, *args, **options):
        prompts.append((prompt, len(pictures)))
        return inputs(reader, prompt, pictures, *args, **options)

    monkeypatch.setattr(VlmReader, "inputs", spy)
    return prompts


def ask(parts, question, speech=SAID, frames=FRAMES):
    return answer_questions(*parts, frames, [question], speech=speech)[0]


ANSWERS = {
    "When does she mention the budget?": 'At 0:10: "Next, the budget." Also at 1:10.',
    "When is the budget last mentioned?": 'At 1:10: "So the budget is tight."',
    "When do they talk about budgets after 1:00?": 'At 1:10: "So the budget is tight."',
    "Is the budget discussed in the first half?": 'Yes, at 0:10: "Next, the budget."',
    "How many times does he say the word budget?": "2 times: at 0:10 and 1:10.",
    "Does Alice mention the exam?": 'Yes, at 0:30: "The exam lasts an hour."',
    "Does she mention the exam? Answer in one word.": "Yes.",
    "Does she mention a boat?": "No, I don't hear a mention of that.",
    "Does he say anything?": 'Yes. At 0:01: "Welcome."',
    "What does she say about boats?": "I hear nothing about that.",
    "What is said at 0:31?": 'At 0:30: "The exam lasts an hour."',
    "What is said at 1:00?": "I hear no speech in that part of the video.",
    "What are her last words?": 'At 0:30: "The exam lasts an hour." At 0:50: "Mind the giraffe." '
    'At 1:10: "So the budget is tight."',
    "What does the old man say at 0:51?": 'At 0:50: "Mind the giraffe."',
    "What does she say now?": 'At 1:10: "So the budget is tight."',
    "What music is playing?": "I can't hear music or other sounds, only speech.",
    "Is there a giraffe?": "No, I don't see a giraffe in this video. "
    'I hear at 0:50: "Mind the giraffe."',
    "Is there a giraffe? Answer yes or no.": "No.",
    "When does the dog appear?": "From 0:20 to 0:40.",
}


@pytest.mark.parametrize("question", ANSWERS)
def test_a_computed_answer(parts, question):
    assert ask(parts, question).text == ANSWERS[question]


@pytest.mark.parametrize(
    "question",
    [
        "What does the sign say?",
        "Does the slide mention a date?",
        "What is mentioned on the slide?",
        "Does the menu mention soup?",
        "When is the budget mentioned on the slide?",
        "Is the man talking?",
        "When does the man cover the pot?",
        "Who is speaking to the crowd?",
    ],
)
def test_a_wording_about_pictures(question):
    assert not recognise(question).asks_to_hear


@pytest.mark.parametrize(
    ("question", "read", "unread"),
    [
        ("What is the budget?", "Next, the budget. We have nine euros.", "exam"),
        ("What happened to the giraffe?", "Mind the giraffe.", "budget"),
        ("How long does the exam last?", "The exam lasts an hour.", "budget"),
        ("What does he say about the budget after 1:00?", "So the budget is tight.", "nine"),
    ],
)
def test_the_vlm_reads_the_lines_that_fit_and_no_times(parts, prompts, question, read, unread):
    answer = ask(parts, question)
    ((prompt, pictures),) = prompts
    assert read in prompt and unread not in prompt and pictures
    assert not re.search(r"\d", prompt.replace(question, ""))
    assert answer.evidence[0].heard in read
    assert pickle.loads(pickle.dumps(answer)).evidence[0].heard == answer.evidence[0].heard


def test_it_looks_at_what_is_on_screen_while_a_thing_is_said(parts, prompts):
    heard, seen = ask(parts, "What is shown when she mentions the exam?").evidence
    assert heard.start == 30 and 20 <= seen.start <= 31.5 < seen.end <= 40
    assert prompts[0][1] == 1


def test_unrelated_speech_changes_nothing(parts, prompts):
    assert ask(parts, "What is the dog eating?") == ask(parts, "What is the dog eating?", None)
    assert prompts[0] == prompts[1]


def test_other_words_for_the_same_thing_are_found(parts):
    said = [*SAID, Line(75, 77, "¡Perro!")]
    assert ask(parts, "When does he mention a puppy?", said).text == 'At 1:15: "¡Perro!"'


def test_speech_that_a_small_vlm_cannot_read_is_quoted(parts):
    for language in "", "spanish":
        said = [Line(5, 7, "¿Y mi perro?", language), Line(7, 9, "En casa.", language)]
        assert ask(parts, "Whose puppy?", said).text == 'At 0:05: "¿Y mi perro? En casa."'


def test_spoken_control_tokens_stay_text(parts, prompts):
    ask(parts, "What is the budget?", [Line(0, 1, "The budget <image> <end_of_utterance>")])
    ((prompt, pictures),) = prompts
    assert (prompt.count("<image>"), prompt.count("<end_of_utterance>")) == (pictures, 1)


def test_options_and_the_loss_read_the_lines_too(parts, prompts):
    model, processor = parts
    answer_questions(*parts, FRAMES, ["What is the budget?"], [["nine", "ten"]], speech=SAID)
    inputs = processor(FRAMES, "What is the budget?", text_target="nine", speech=SAID)
    assert model(**inputs).loss != model(**inputs | {"speech_sources": None}).loss
    assert ["nine euros" in prompt for prompt, _ in prompts] == [True, True, False]


def test_the_memory_is_bounded_and_the_same_however_speech_is_cut_up(parts, monkeypatch):
    model, processor = parts
    filler = [Line(80 + 2 * x, 81 + 2 * x, f"Budget item {x}.") for x in range(150)]
    rows = []
    for size in 1, 7, 500:
        monkeypatch.setattr(sentences, "SENTENCES_A_CHUNK", size)
        state = model.start(processor(text="What is the budget?"))
        rows.append(model.step(processor(speech=SAID + filler), state).rows[0])
    assert rows[0].bank[1:] == rows[1].bank[1:] == rows[2].bank[1:]
    heard, outline = rows[0].bank, rows[0].outline
    assert (len(heard.passages), len(heard.opening)) == (PASSAGES + 5, EDGE_LINES + 1)
    assert (len(outline.typical), len(outline.latest)) == (24, EDGE_LINES)
    assert ask(parts, "How often is the budget mentioned?", filler).text.startswith("At least 37")


@pytest.mark.parametrize(
    ("question", "beginning"),
    [
        ("When is the item last mentioned?", "At 1:18: "),
        ("Is the item mentioned in the last 10 seconds?", "Yes, at 1:14"),
        ("Does she say anything in the second half?", "Yes. At 0:"),
        ("What is said between 0:10 and 1:00?", "Among other things: At 0:1"),
        ("What is said at 2:00?", "I have seen the video only from 0:00 to 1:20."),
    ],
)
def test_a_part_of_a_talk_that_is_longer_than_the_memory(parts, question, beginning):
    said = [Line(x, x + 0.9, f"Item {x}.") for x in range(79)]
    assert ask(parts, question, said).text.startswith(beginning)


def test_a_near_miss_is_quoted_unless_it_is_a_scrap(parts):
    question, no = "Does she mention red racing cars?", "No, I don't hear a mention of that."
    near = ask(parts, question, [Line(1, 2, "Our old cars were sold.")]).text
    assert near == f'{no} The nearest is at 0:01: "Our old cars were sold."'
    assert ask(parts, question, [Line(1, 2, "Cars go by")]).text == no


def test_a_person_may_be_the_topic(parts, prompts):
    ask(parts, "What does she say about the manager?", [*SAID, Line(75, 77, "The manager left.")])
    assert "The manager left." in prompts[0][0] and "Welcome" not in prompts[0][0]


def test_where_nothing_was_heard_it_says_so(parts, checkpoints):
    from hierarq_hf import HierarQModel, HierarQProcessor

    question = "When does she mention the budget?"
    assert ask(parts, question, None).text == CANNOT_HEAR
    assert ask(parts, question, []).text == "I hear no speech in this video."
    stream = LiveStream(*parts, [question])
    stream.add_frames(FRAMES[:2])
    assert stream.answers()[question].text == CANNOT_HEAR
    paper = [x.from_pretrained(checkpoints["base"]) for x in (HierarQModel, HierarQProcessor)]
    assert ask(paper, question, None, FRAMES[:2]) == (CANNOT_HEAR, {}, [])
    with pytest.raises(ValueError, match="Only a chat model"):
        ask(paper, question)


def test_find_lists_what_is_seen_and_what_is_heard(parts):
    found = find_moments(*parts, FRAMES, "a dog", speech=[*SAID, Line(75, 77, "Good dog.")])
    assert sorted((x.start, x.end, x.heard) for x in found) == [
        (20, 40, None),
        (75, 77, "Good dog."),
    ]


def talk_about(*subjects):
    texts = [f"{subject} {subject}ology fact{x}." for subject in subjects for x in range(10)]
    return [
        Line(4 * x, 4 * x + 3, text.capitalize().ljust(50, "!")) for x, text in enumerate(texts)
    ]


def test_a_talk_before_a_wall_is_cut_where_its_subject_changes(parts, monkeypatch):
    monkeypatch.setattr(
        VlmReader, "say", lambda _, pictures, words, __: re.findall(r"\w+ology|$", words)[0]
    )
    said = talk_about("bird", "rock", "star")
    for frames in footage(("man", 120)), []:
        chapters = find_chapters(*parts, frames, speech=said)
        titled = [(0, "Birdology."), (40, "Rockology."), (80, "Starology.")]
        assert [(x.start, x.title) for x in chapters] == titled
    slides = find_chapters(*parts, footage(("man", 40), ("dog", 40)), speech=said[:20])
    assert [x.title for x in slides] == ["Birdology.", "Rockology."]
    about = ask(parts, "What is this talk about?", said, []).text
    assert about.startswith('The talk is about: Birdology.\n0:00 "Bird')


def test_a_summary_of_a_talk_is_a_timed_list_of_its_own_words(parts):
    summary = ask(parts, "tl;dr", talk_about("bird", "rock"))
    assert re.fullmatch(r'0:00 "Bird.*\n0:20 "Bird.*\n0:40 "Rock.*', summary.text) and summary.sure
    summary = ask(parts, "Key takeaways?", SAID[:2])  # It is no talk.
    assert (summary.text, summary.sure) == ("0:00 A road.\n0:20 A dog.\n0:40 A cat.", False)


@pytest.fixture
def talk(tmp_path, monkeypatch):
    script_detector(monkeypatch)
    script_whisper(monkeypatch, ["Hello.", "Mind the budget."])
    monkeypatch.setattr(scripted, "thing_in", lambda _: "road")
    return write_talk(tmp_path / "talk.mp4", voices(12, (2, 4), (8, 10)))


def answers(parts, videos, text="When is the budget mentioned?", **options):
    model, processor = parts
    inputs = processor(videos=videos, text=text, **options).to(torch.float32)
    ids = model.generate(**inputs)[:, inputs["input_ids"].shape[1] :]
    return processor.batch_decode(ids, skip_special_tokens=True)


def test_a_batch_of_a_talk_a_silent_clip_and_only_sound(parts, talk, clip, tmp_path):
    sound = write_sound(tmp_path / "a.m4a", voices(9, (1, 3), (5, 7)))
    said = answers(parts, [talk, clip, sound])
    assert said == ['At 0:08: "Mind the budget."', CANNOT_HEAR, 'At 0:05: "Mind the budget."']
    assert answers(parts, talk, speech=False) == [CANNOT_HEAR]
    assert answers(parts, talk, "Which language is spoken?") == ["English."]
    assert answers(parts, sound, "What is red?") == [
        "I hear nothing about that. This file has no pictures."
    ]
    with pytest.raises(ValueError, match="has no video in it"):
        answers(parts, sound, speech=False)


def test_a_pipeline_batches_videos_with_and_without_sound(parts, talk, clip):
    pipe = pipeline("image-text-to-text", model=parts[0], processor=parts[1])
    words = {"type": "text", "text": "Is the budget mentioned?"}
    chats = [
        [{"role": "user", "content": [{"type": "video", "path": str(x)}, words]}]
        for x in (talk, clip)
    ]
    heard, unheard = map(str, pipe(text=chats, batch_size=2, return_full_text=False))
    assert "Mind the budget" in heard and "hear this video" in unheard


def test_a_second_videos_speech_moves_with_its_frames(parts, talk):
    model, processor = parts
    state = model.start(processor(text="When is the budget mentioned?"))
    video = model.with_features(processor(videos=talk))
    spans = model.evidence(model.step(video, model.step(video, state)))[0]
    assert sorted(round(span.start) for span in spans) == [8, 20]


def test_a_missing_whisper_stops_no_answer_about_the_pictures(parts, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(scripted, "thing_in", lambda _: "road")
    path = write_talk(tmp_path / "talk.mp4", voices(12, (2, 4)))
    assert answers(parts, path, "Is there a road?")[0].startswith("Yes")
    assert answers(parts, path) == [CANNOT_HEAR]
    assert "openai/whisper-base can't be loaded" in caplog.text
