"""The conversation that `chat`, `serve` and the page share."""

import pytest

from hierarq_hf import HierarQChatModel, Line, Span, answer_questions, read_frames
from hierarq_hf.asking import conversation as conversation_module
from hierarq_hf.asking.conversation import Conversation
from hierarq_hf.asking.display import times_text
from hierarq_hf.asking.listener import Listener, Stopped
from hierarq_hf.chat.read import reader, vlm
from hierarq_hf.chat.read.look_cache import LookCache
from hierarq_hf.chat.record import glances
from hierarq_hf.chat.record.screens import WatchedClip
from hierarq_hf.questions.follow_ups import Turn, thread_of
from hierarq_hf.storage.feature_cache import FeatureCache
from hierarq_hf.video.reading import Clip

from .. import scripted, tiny
from ..sounds import script_matcher


def talk(loaded, video):
    return Conversation(FeatureCache(*loaded, gigabytes=0), Clip(video))


@pytest.fixture
def story(chat, tmp_path, monkeypatch):
    scripted.install(monkeypatch, HierarQChatModel)
    return talk(chat, scripted.write_story(tmp_path / "story.mp4"))


@pytest.fixture(scope="module")
def base(root):
    return tiny.load(root, "blip", **tiny.BASE)


@pytest.fixture(params=["chat", "base"])
def either(request):
    return request.getfixturevalue(request.param)


def test_a_new_subject_gets_the_answer_of_ask_and_the_pieces_make_it_up(either, clip):
    questions = ["What is red?", "Who is cooking?", "When does a dog appear?"]
    conversation = talk(either, clip)
    for question in questions:
        pieces = []
        answer = conversation.ask(question, Listener(on_text=pieces.append)).answer
        assert [answer] == answer_questions(*either, read_frames(clip), [question])
        assert "".join(pieces) == answer.text
    assert [turn.question for turn in conversation.turns] == questions


@pytest.mark.parametrize(
    "follow_up",
    [
        "What colour is it?",
        "Why?",
        "Tell me more",
        "Is he big?",
        "How many of them are there?",
        "Is there another one?",
    ],
)
def test_follow_ups_keep_their_subject_until_another_is_named(story, follow_up):
    def seconds(question):
        return story.ask(question).answer.evidence[0][:2]

    assert seconds("What is the dog doing?") == seconds(follow_up) == seconds(follow_up) == (4, 9)
    assert seconds("Where is the cat?") == seconds(follow_up) == (9, 11)
    assert seconds("What is shown at 0:02?") == seconds(follow_up) == (2, 3)


@pytest.mark.parametrize(
    ("follow_up", "answer"),
    [
        ("When does it appear?", "From 0:04 to 0:09."),
        ("When?", "From 0:04 to 0:09."),
        ("How long does he stay?", "5 seconds: from 0:04 to 0:09."),
        ("What happens after that?", "At 0:09, a cat."),
    ],
)
def test_a_follow_up_about_time_is_computed(story, follow_up, answer):
    story.ask("Is there a dog?")
    story.ask("What colour is it?")
    assert story.ask(follow_up).answer.text == answer


@pytest.mark.parametrize("question", ["What is it about?", "What is the cat doing with its paw?"])
def test_not_every_it_refers_back(question):
    assert thread_of(question, [Turn("Is there a dog?", "Yes.")]) == []


def test_the_vlm_reads_the_instructions_and_the_thread(story):
    turns = [Turn("Where is the cat?", "In a box."), Turn("Is there a dog?", "A poodle.")]
    story.go_on_from(turns, "Be polite.")
    (group,) = story.ask("What colour is it?").reading.groups
    prompt = story.processor.tokenizer.decode(group.state.input_ids[0])
    places = [prompt.find(x) for x in ("Be polite.", "a dog?", "A poodle.", "colour is it?")]
    assert places == sorted(places) and -1 not in places and "box" not in prompt


def test_the_times_shown_leave_out_weak_evidence():
    evidence = [Span(4, 8, 0.8), Span(60, 62, 0.15), Span(0, 4, 0.05)]
    assert times_text(evidence) == "0:04-0:08, 1:00-1:02" and times_text([]) == ""


def test_a_follow_up_keeps_the_relevance_of_the_papers_family(base, clip):
    conversation = talk(base, clip)
    first, second = (conversation.ask(x).trace for x in ("who is red?", "what is he doing?"))
    assert list(first.scores.values()) == list(second.scores.values()) != []


def count_calls(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: calls.append(1) or function(*args))
    return calls


def test_no_frame_is_glanced_at_or_encoded_twice_within_the_limits(chat, clip, monkeypatch):
    glanced = count_calls(monkeypatch, glances, "glance_at")
    encodings = count_calls(monkeypatch, vlm, "encode_picture")
    conversation = talk(chat, clip)
    answer = conversation.ask("What is red?").answer
    once = len(glanced), len(encodings)
    assert conversation.ask("What is red?").answer == answer
    assert (len(glanced), len(encodings)) == once and min(once) > 0

    monkeypatch.setattr(vlm, "ENCODINGS", LookCache(most_pictures=0, most_results=1))
    monkeypatch.setattr(reader, "ANSWERS", LookCache(most_pictures=9, most_results=0))
    assert conversation.ask("What is red?").answer == answer
    assert len(encodings) == 2 * once[1]

    monkeypatch.setattr(conversation_module, "MOST_HELD_BYTES", 300)  # The first chunk fits.
    conversation = talk(chat, clip)
    assert [conversation.ask("What is red?").answer for _ in range(2)] == [answer] * 2


def test_a_stop_ends_the_reading_or_the_writing_and_leaves_no_turn(either, clip):
    conversation, while_reading, while_writing = talk(either, clip), Listener(), Listener()
    while_reading.on_progress = lambda _: while_reading.stop.set()
    with pytest.raises(Stopped):
        conversation.ask("What is red?", while_reading)

    def stop_at_the_first_token(_, scores):
        while_writing.stop.set()
        return scores

    with pytest.raises(Stopped):
        options = {"logits_processor": [stop_at_the_first_token], "min_new_tokens": 3}
        conversation.ask("What is red?", while_writing, **options)
    assert conversation.turns == []
    expected = answer_questions(*either, read_frames(clip), ["What is red?"])
    assert [conversation.ask("What is red?").answer] == expected


def test_when_after_a_question_without_a_subject_is_the_time_of_its_answer(story, monkeypatch):
    script_matcher(monkeypatch)
    written = [
        Line(1, 4, "Launch plan: a rocket", is_written=True),
        Line(1, 12, "What is the launch plan?", is_written=True),  # A footer, which stays.
        Line(9, 12, "When does it appear? On 5 May", is_written=True),
    ]
    monkeypatch.setattr(WatchedClip, "written", lambda _: iter(written))
    opening = "What is the launch plan?"
    quoting = f'At 0:01, on screen: "{written[0].text}"'
    for follow_up in "When does it appear?", "When?", "How long does it stay?":
        story.go_on_from([Turn(opening, quoting)])
        answer = story.ask(follow_up).answer
        assert (answer.text, answer.sure) == ("From 0:01 to 0:04.", True)
        assert answer.evidence[0].written == written[0].text

    story.go_on_from([Turn("Which animal barks?", "A dog.")])
    answer = story.ask("When is it shown?").answer
    assert (answer.text, answer.sure) == ("From 0:04 to 0:09.", False)
