"""Computed answers, in a scripted world where the right ones are known."""

import re

import pytest

from hierarq_hf import LiveStream, answer_questions, find_chapters, find_moments
from hierarq_hf.questions.subjects import indefinite

from .. import scripted
from ..scripted import footage
from ..tiny_chat import load

DAY = footage(("road", 10), ("dog", 5), ("cat", 45), ("dog", 13), ("slide", 7), ("boat", 6))
BY_THE_VLM = "[a-z]{6}"  # What the tiny random one says.


@pytest.fixture(scope="module")
def parts(vlms):
    return load(vlms, segments=24, long_slots=6, chunk_frames=16)


@pytest.fixture(autouse=True)
def looks(parts, monkeypatch):
    return scripted.install(monkeypatch, parts[0])


def ask(parts, question, frames=DAY):
    return answer_questions(*parts, frames, [question])[0]


ANSWERS = {
    "When does the cat appear?": "From 0:15 to 1:00.",
    "When is the dog shown?": "From 0:10 to 0:15 and from 1:00 to 1:13.",
    "When do we last see the dog?": "From 1:00 to 1:13.",
    "When does the dog appear after 0:30?": "From 1:00 to 1:13.",
    "When is the dog?": "From 0:10 to 0:15 and from 1:00 to 1:13.",
    "When does the cat leave?": "At 1:00.",
    "When does the boat leave?": "It is still there at 1:25.",
    "How long is the cat on screen?": "45 seconds: from 0:15 to 1:00.",
    "How long is the dog visible?": "18 seconds in all: from 0:10 to 0:15 and from 1:00 to 1:13.",
    "How long does the second dog stay?": "13 seconds: from 1:00 to 1:13.",
    "How long does the dog last?": "18 seconds in all: from 0:10 to 0:15 and from 1:00 to 1:13.",
    "When does the third cat appear?": "I see that only 1 time: from 0:15 to 1:00.",
    "How many times does a dog appear?": "2 times: from 0:10 to 0:15 and from 1:00 to 1:13.",
    "Which is first, the boat or the cat?": "First the cat, at 0:15, and then the boat, at 1:20.",
    "Is the boat shown before the cat?": "No: first the cat, at 0:15, and then the boat, at 1:20.",
    "Is the boat shown after the cat?": "Yes: first the cat, at 0:15, and then the boat, at 1:20.",
    "Is the man shown before the cat?": "No, I don't see a man in this video.",
    "What comes after the cat?": "At 1:00, a dog.",
    "What is shown before the boat?": "At 1:13, a slide.",
    "What comes after the boat?": "Nothing else: the video ends with that scene.",
    "Is there a boat?": "Yes, at 1:20.",
    "Is there a boat? Answer yes or no.": "Yes.",
    "Is there a man?": "No, I don't see a man in this video.",
    "Is there a dog now?": "No, I don't see a dog now.",
    "Is there a boat right now?": "Yes.",
    "Is there a dog at 0:12?": "Yes, at 0:12.",
    "Is there a dog at 0:30?": "No, I don't see a dog in that part of the video.",
    "Is there a dog at the beginning?": "No, I don't see a dog in that part of the video.",
    "What colour is the elephant?": "I don't see an elephant in this video.",
    "What happens at 5:00?": "I have seen the video only from 0:00 to 1:26.",
    "Is there a boat at 1:26?": "I have seen the video only from 0:00 to 1:26.",
    "Is there a dog in the last 5 seconds?": "No, I don't see a dog in that part of the video.",
    "Is there a boat in the first half?": "No, I don't see a boat in that part of the video.",
    "When does the dog appear in the second half of the video?": "From 1:00 to 1:13.",
    "Is there a dog after the cat?": "Yes: first the cat, at 0:15, and then a dog, at 1:00.",
    "Which is seen last, the cat or the dog?": "First the cat, at 0:15, and then the dog, at 1:00.",
    "What comes after the second dog?": "At 1:13, a slide.",
    "When does the cat leave between 0:20 and 0:30?": "It is still there at 0:30.",
    "When did the dog leave for the last time?": "At 1:13.",
    "Is there a rocket launch?": "No, I don't see a rocket launch in this video.",
    "How long is this video?": "86 seconds.",
    "What does he say about the cat?": "I can't hear this video. I only see its pictures.",
    "Summarize this video.": "0:00 A road.\n0:10 A dog.\n0:15 A cat.\n"
    "1:00 A dog.\n1:13 A slide.\n1:20 A boat.",
    "Where did I put my keys?": "I don't see any keys in this video.",
    "How long does it stay in the garage for?": "I don't see a garage in this video.",
    "When does he write on the whiteboard?": "I don't see a whiteboard in this video.",
    "Did I wash my hands?": "No, I don't see that happen in this video.",
    "Did I feed the cat?": "Yes, at 0:15.",
    "What is it mostly about?": "For 52% of the video, a cat.",
}


@pytest.mark.parametrize("question", ANSWERS)
def test_a_computed_answer(parts, question):
    assert ask(parts, question).text == ANSWERS[question]


def test_generate_and_a_resumed_stream_give_the_same_answers(parts, tmp_path):
    model, processor = parts
    inputs = processor(videos=DAY, text=list(ANSWERS))
    ids = model.generate(**inputs)[:, inputs["input_ids"].shape[1] :]
    assert processor.batch_decode(ids, skip_special_tokens=True) == list(ANSWERS.values())
    stream = LiveStream(*parts, list(ANSWERS))
    for frames in DAY[:1], DAY[1:12], DAY[12:]:
        stream.save(tmp_path / "stream")
        stream = LiveStream.load(tmp_path / "stream", *parts)
        stream.add_frames(frames)
    assert {question: x.text for question, x in stream.answers().items()} == ANSWERS


def test_a_question_added_to_a_stream_is_answered_from_its_stills(parts):
    stream = LiveStream(*parts, stills=12)
    stream.add_frames(DAY)
    stream.add_question(question := "When is the dog shown?")
    assert stream.answers()[question].text == ANSWERS[question]


@pytest.mark.parametrize(
    ("question", "start"),
    [
        ("What is the cat doing?", 15),
        ("What happens at 1:05?", 65),
        ("Who is there at the start?", 0),
        ("What is shown at the end?", 83),
    ],
)
def test_the_vlm_answers_the_rest_from_the_right_frames(parts, question, start):
    answer = ask(parts, question)
    assert re.fullmatch(BY_THE_VLM, answer.text) and answer.evidence[0].start == start


def test_what_is_written_on_a_frame_in_memory_is_not_denied(parts):
    talk = footage(("slide", 20))
    assert re.fullmatch(BY_THE_VLM, ask(parts, "Where is the launch?", talk).text)
    assert ask(parts, "When is the launch?", talk).text == 'At 0:00, on screen: "Launch: March 15"'
    assert ask(parts, "When is the parade?", talk).text == "I don't see a parade in this video."


def test_an_absent_thing_has_no_evidence_and_costs_few_looks_however_long_the_video(parts, looks):
    long = footage(*[(x, 3) for x in ("road", "tree", "house", "river", "field")] * 60)
    assert ask(parts, "Is there a dog?", long).evidence == [] and len(looks) == 3


def test_a_brief_moment_and_its_neighbour_survive_in_a_long_video(parts):
    dull = [(x, 9) for x in ("road", "tree", "house", "river", "field")] * 15
    long = footage(*dull, ("dog", 2), ("boat", 3), *dull)
    assert ask(parts, "When does a dog appear?", long).text == "From 11:15 to 11:17."
    assert ask(parts, "What comes after the dog?", long).text == "At 11:17, a boat."


@pytest.mark.parametrize(
    ("visits", "text"), [(7, r"7 times: .* and 2 more times\."), (40, r"At least \d+ times: .*")]
)
def test_past_the_memorys_size_a_count_says_at_least(parts, visits, text):
    said = ask(
        parts, "How often is there a man?", footage(*[("road", 5), ("man", 4)] * visits)
    ).text
    assert re.fullmatch(text, said) and int(re.search(r"\d+", said)[0]) <= visits


def test_a_flicker_is_no_departure(parts):
    frames = footage(("road", 5), ("man", 4), ("road", 1), ("man", 4), ("road", 5))
    assert ask(parts, "How often is there a man?", frames).text == "1 time: from 0:05 to 0:14."


def test_find_uses_the_same_test(parts):
    assert [x[:2] for x in find_moments(*parts, DAY, "a dog")] == [(10, 15), (60, 73)]
    assert find_moments(*parts, DAY, "a man") == find_moments(*parts, DAY, "a dog", 0.999) == []


def test_the_number_of_chapters_follows_the_content(parts, vlms, monkeypatch):
    assert find_chapters(*parts, DAY)[:2] == [(0, 10, "A road."), (10, 15, "A dog.")]
    assert find_chapters(*parts, footage(("road", 300))) == [(0, 300, "A road.")]
    roomy = load(vlms, segments=64, chunk_frames=16)
    scripted.install(monkeypatch, roomy[0])
    many = find_chapters(*roomy, footage(*[(x, 4) for x in scripted.THINGS] * 20))
    assert 10 < len(many) <= 24 and many[-1].end == 800
    assert all(one.end == other.start for one, other in zip(many, many[1:], strict=False))


@pytest.mark.parametrize(
    ("subject", "plain"),
    [
        ("the owl", "an owl"),
        ("the pandas", "any pandas"),
        ("the bus", "a bus"),
        ("the man with glasses", "a man with glasses"),
        ("anyone running", "a person running"),
        ("snow", "snow"),
    ],
)
def test_articles(subject, plain):
    assert indefinite(subject) == plain


def test_a_near_miss_is_a_no_if_asked_and_a_doubt_if_taken_for_granted(parts, monkeypatch):
    questions = "Is there a cat?", "When does the cat appear?", "Is there a man?"
    assert all(ask(parts, question).sure for question in questions)
    strict = {"threshold": 8.25, "per_doubling": 0, "more_at_first": 0}  # The test gives 8.
    monkeypatch.setattr(parts[0].config, "calibration", strict)
    is_there, when, absent = (ask(parts, question) for question in questions)
    assert is_there.text.startswith("No, ") and when.text == "From 0:15 to 1:00."
    assert (is_there.sure, when.sure, absent.sure) == (False, False, True)


def test_a_stream_can_be_asked_about_a_time_at_every_frame(parts):
    stream, said = LiveStream(*parts, [question := "Is there a dog at 0:11?"]), []
    for frame in DAY[:17]:
        stream.add_frames(frame)
        said.append(stream.answers()[question].text[:6])
    assert said == ["I have"] * 11 + ["Yes, a"] * 6


def test_a_time_is_answered_by_the_frame_on_screen_then(parts):
    assert ask(parts, "Is there a road at 0:07?", DAY[::10]).text == "Yes, at 0:00."
    later = DAY[12:]
    assert ask(parts, "Is there a road at 0:01?", later).text.startswith(
        "I have seen the video only from 0:12"
    )
    assert ask(parts, "Is there a dog at the beginning?", later).evidence[0][:2] == (12, 13)


def test_the_last_of_too_many_appearances_is_hedged(parts):
    said = ask(parts, "When does a man last appear?", footage(*[("road", 5), ("man", 4)] * 40)).text
    assert said.endswith("more often than I could check.")
