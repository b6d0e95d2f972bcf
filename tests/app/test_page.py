"""The page in a real browser. These need Chromium on the PATH."""

import os
import re
import shutil
import threading
import zipfile
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from hierarq_hf import HierarQChatModel, ServerModel, ServerProcessor, answer_questions, read_frames
from hierarq_hf.app import page_routes as page_module
from hierarq_hf.app import page_uploads
from hierarq_hf.app.server import listen
from hierarq_hf.chat.read.vlm import VlmReader
from hierarq_hf.chat.record.screens import WatchedClip
from hierarq_hf.text.lines import Line
from hierarq_hf.text.progress import Progress, report
from hierarq_hf.video.sound import RATE

from .. import scripted, tiny
from ..clips import write_clip
from ..remote.stand_in import StandIn
from ..sounds import (
    script_detector,
    script_matcher,
    script_whisper,
    voices,
    write_sound,
    write_talk,
)
from .conftest import running
from .test_preview import write_with_sound

MARKUP = "<img src=x onerror='window.ran=1'>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
PATIENCE = 30  # Seconds, for what takes a moment.
expect.set_options(timeout=1000 * PATIENCE)


@contextmanager
def served(loaded):
    with (
        listen("127.0.0.1", 0) as port,
        page_module.page_server(*loaded, port) as server,
        running(server) as url,
    ):
        server.url = url
        yield server


@pytest.fixture(scope="module")
def server(chat):
    with pytest.MonkeyPatch.context() as patch:
        scripted.install(patch, HierarQChatModel)
        with served(chat) as server:
            yield server


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    return scripted.write_story(tmp_path_factory.mktemp("page") / "story.mp4")


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed.")
    is_root = hasattr(os, "getuid") and os.getuid() == 0
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=QUIET, chromium_sandbox=not is_root
        )


@pytest.fixture
def visit(browser, server):
    """Opens the page. No script may fail, or try to reach another site."""
    faults, context = [], browser.new_context(permissions=["clipboard-read", "clipboard-write"])

    def open_page(video=None, url=server.url):
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda x: "Security Policy" in x.text and faults.append(x.text))
        page.goto(url)
        if video:
            choose(page, video)
        return page

    yield open_page
    context.close()
    assert not faults


def choose(page, video):
    page.locator("#file").set_input_files(video)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()


def ask(page, question):
    page.get_by_label("Question").fill(question)
    page.keyboard.press("Enter")


def answers(page):
    return page.locator(".turn.done .answer")


def seconds(page):
    return page.locator("#player").evaluate("player => player.currentTime")


def test_a_conversation_with_times_chapters_and_memory(visit, story):
    page = visit(story)
    ask(page, "Is there a dog?")
    expect(answers(page)).to_contain_text(["Yes"])
    ask(page, "When does it appear?")
    expect(answers(page).nth(1)).to_have_text("From 0:04 to 0:09.")
    answers(page).get_by_role("button", name="0:09").last.click()
    assert seconds(page) == 9
    page.locator(".evidence button").last.click()
    assert 4 <= seconds(page) < 9
    expect(page.locator(".chapter")).to_have_text(["0:00A road.", "0:04A dog.", "0:09A cat."])
    page.locator(".chapter").nth(2).click()
    assert seconds(page) == 9
    open_tab(page, "Memory")
    expect(page.locator("#memory h2")).to_contain_text(["Relevance", "Long-term", "Short-term"])
    page.locator(".lane").first.click()
    assert seconds(page) == pytest.approx(6, abs=0.1)
    expect(page.get_by_role("button", name="Cancel")).to_be_disabled()


def test_doubt_is_marked_and_a_list_has_its_lines(visit, story, vlms):
    replies = {"List?": "0:00 A road\n0:04 A dog\n0:09 A cat", "Who?": "Rex. [unsure]"}
    with StandIn(lambda request: replies.get(request.parts[-1]["text"], "A title.")) as reader:
        model = ServerModel(reader.url, "stand-in", glancer=vlms / "siglip", screen_text=False)
        with served((model, ServerProcessor())) as server:
            page = visit(story, server.url)
            for count, question in enumerate(replies, 1):
                ask(page, question)
                expect(answers(page)).to_have_count(count)
    listed, doubted = answers(page).all()
    boxes = [time.bounding_box() for time in listed.locator(".time").all()]
    assert len(boxes) == 3 and len({box["x"] for box in boxes}) == 1
    # A tap on one time must not land on the next.
    assert all(x["y"] + x["height"] <= y["y"] + 0.5 for x, y in pairwise(boxes))
    expect(page.locator(".doubted")).to_have_text(["Rex.Not sure. Check it in the video."])
    expect(doubted).to_have_css("font-style", "italic")
    for scheme in "light", "dark":
        page.emulate_media(color_scheme=scheme)
        answer, mark = page.locator(".doubted p").evaluate_all(COLOURS)
        assert mark != answer and min(map(contrast, (answer, mark))) >= 4.5


def test_the_newest_question_always_runs(visit, story, gate, tmp_path):
    page = visit(story)
    for count, interrupt in enumerate([lambda: press(page, "Cancel"), lambda: None], 1):
        gate.stopped.clear()
        ask(page, "What is slow?")
        expect(page.locator(".turn").last).to_contain_text("Watching: 0:01 of 0:11")
        interrupt()
        ask(page, "When does a cat appear?")
        expect(answers(page)).to_have_text(["From 0:09 to 0:12."] * count)
        assert gate.stopped.is_set()
    expect(page.get_by_text("Cancelled.")).to_have_count(2)

    ask(page, "What is slow?")
    choose(page, write_clip(tmp_path / "road.mp4", range(20), store=lambda rgb: 0 * rgb))
    ask(page, "When does a road appear?")
    expect(answers(page)).to_have_text(["From 0:00 to 0:02."])
    expect(page.locator(".turn")).to_have_count(1)


def test_a_visitor_waits_in_line_and_sees_only_their_own(visit, story, gate):
    first = visit(story)
    ask(first, f"What is slow {MARKUP}?")
    expect(first.locator(".turn")).to_contain_text("Watching: 0:01")
    second = visit(story)
    ask(second, "When does a cat appear?")
    expect(second.locator(".turn")).to_contain_text("1 ahead")
    gate.open.set()
    expect(answers(second).locator(".time")).to_have_text(["0:09", "0:12"])
    expect(answers(first)).to_have_count(1)
    expect(first.locator(".question")).to_have_text([f"What is slow {MARKUP}?"])
    assert first.locator(".question img").count() == 0


@pytest.mark.parametrize(
    ("name", "codec"), [("a.avi", "mpeg4"), ("IMG_0001.MOV", "libx265"), ("00001.MTS", "libx264")]
)
def test_any_video_gets_a_preview_that_plays(visit, tmp_path, name, codec):
    page = visit(write_with_sound(tmp_path / name, codec))
    player = page.locator("#player")
    expect(player).to_have_js_property("videoWidth", 128)
    player.evaluate("player => { player.muted = true; player.currentTime = 2.8; player.play() }")
    expect(player).to_have_js_property("ended", True)
    expect(page.locator(".notice")).to_have_count(0)


def test_mistakes_are_named_and_the_page_carries_on(visit, story, tmp_path, monkeypatch):
    page = visit()
    ask(page, " ")
    expect(page.locator(".notice")).to_have_text("Type a question first.")
    ask(page, "Who?")
    expect(page.locator(".notice")).to_contain_text("Choose a video first")
    (bad := tmp_path / "<b>a & b.mp4").write_text("No video.")
    choose(page, bad)
    expect(page.locator(".notice")).to_have_text(re.compile("^<b>a & b.mp4 is not a video[^/]*$"))
    with monkeypatch.context() as patch:
        patch.setattr(page_module, "MOST_UPLOADED_BYTES", 100)
        choose(page, story)
        expect(page.locator(".notice")).to_contain_text("over the limit")
    choose(page, story)
    ask(page, "dog " * 13_000)
    expect(page.locator(".notice")).to_contain_text("too long")
    ask(page, "Is there a cat?")
    expect(answers(page)).to_contain_text(["Yes"])


def test_the_clean_up_costs_no_visitor_their_video_or_the_example(
    visit, server, story, monkeypatch
):
    page = visit(story)
    expect(page.locator(".chapter")).to_have_count(3)
    with monkeypatch.context() as patch:
        patch.setattr(page_uploads, "SECONDS_KEPT", 0)
        for _ in range(20 * PATIENCE):
            if not (left := list(server.uploads.folder.glob("*/video"))):
                break
            page.wait_for_timeout(50)
    assert not left
    ask(page, "When does a cat appear?")
    expect(answers(page)).to_have_text(["From 0:09 to 0:12."])
    press(page, "Example")
    expect(page.locator(".turn.done .question")).to_have_text(["What is in the cup?"])


def test_the_papers_family_answers_as_ask_does_without_chapters(visit, root, clip):
    loaded = tiny.load(root, "blip", **tiny.BASE)
    (expected,) = answer_questions(*loaded, read_frames(clip), ["who is red?"])
    with served(loaded) as server:
        page = visit(clip, server.url)
        ask(page, "who is red?")
        expect(answers(page)).to_have_text([expected.text])
        expect(page.locator("#memory")).to_contain_text("Short-term memory")
        expect(page.locator("#chapters")).to_be_hidden()


def luminance(colour):
    channels = [int(x) / 255 for x in re.findall(r"\d+", colour)[:3]]
    linear = [x / 12.92 if x < 0.04045 else ((x + 0.055) / 1.055) ** 2.4 for x in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def contrast(pair):
    dark, light = sorted(map(luminance, pair))
    return (light + 0.05) / (dark + 0.05)


COLOURS = """elements => elements.filter(x => x.checkVisibility() && x.innerText).map(x => {
    let behind = x;
    while (getComputedStyle(behind).backgroundColor.endsWith(", 0)")) behind = behind.parentElement;
    return [getComputedStyle(x).color, getComputedStyle(behind).backgroundColor];
})"""


def test_contrast_and_touch_targets_on_a_phone(visit, story):
    page = visit(story)
    page.set_viewport_size({"width": 360, "height": 740})
    ask(page, "When does a dog appear?")
    expect(answers(page)).to_have_count(1)
    expect(page.locator(".chapter")).to_have_count(3)
    for target in page.locator("button:visible, input:visible").all():
        box = target.bounding_box()
        assert min(box["width"], box["height"]) >= 44 and box["x"] + box["width"] <= 360
    for scheme in "light", "dark":
        page.emulate_media(color_scheme=scheme)
        for pair in page.locator("h1, h2, p, span, button").evaluate_all(COLOURS):
            assert contrast(pair) >= 4.5, (scheme, pair)


SAID = ["Welcome to the course.", *(f"This is point {x}." for x in range(1, 11))]
SAID += [f"The budget is {MARKUP} nine euros."]  # From 0:46.5.
SPEECH = np.roll(voices(50, *((start, start + 2) for start in range(2, 48, 4))), RATE // 2)


@pytest.fixture
def lesson(tmp_path_factory, monkeypatch):
    """A talk with one slide. Tests may share what the server has cached of it."""
    script_detector(monkeypatch)
    script_matcher(monkeypatch)
    script_whisper(monkeypatch, SAID)
    slide = [Line(5, 20, text, is_written=True) for text in ("Costs", "Rent is high")]
    monkeypatch.setattr(WatchedClip, "written", lambda _: iter(slide))
    monkeypatch.setattr(scripted, "thing_in", lambda _: "road")
    monkeypatch.setattr(VlmReader, "say", lambda *_: "The course.")
    if not (path := tmp_path_factory.getbasetemp() / "my lesson.mp4").exists():
        write_talk(path, SPEECH, seconds=50)
    return path


def downloaded(page, label):
    with page.expect_download() as download:
        page.get_by_label(label).click()
    return download.value.suggested_filename, download.value.path()


def copied(page, what):
    page.get_by_label(f"Copy the {what}").click()
    expect(page.get_by_label(f"Copy the {what}")).to_have_text("Copied")
    return page.evaluate("navigator.clipboard.readText()")


def test_what_was_said_is_linked_searched_followed_and_kept(visit, lesson):
    page = visit(lesson)
    ask(page, "When does she mention the budget?")
    expect(answers(page)).to_have_text([f'At 0:46: "{SAID[-1]}"'])
    answers(page).get_by_role("button", name="0:46").click()
    assert seconds(page) == 46
    open_tab(page, "Transcript")
    rows = page.locator("#heard .line")
    expect(rows.last).to_have_attribute("aria-current", "true")
    expect(rows.last).to_be_in_viewport()
    rows.nth(1).locator("p").click()
    assert seconds(page) == pytest.approx(6.5, abs=0.3)
    expect(page.locator("#heard [aria-current]")).to_have_text([re.compile("point 1.$")])
    expect(page.locator(".worded")).to_contain_text([f"heard{SAID[-1]}"])
    page.locator(".worded").click()
    assert seconds(page) == pytest.approx(46.5, abs=0.3)  # Not the sentence's middle.
    expect(rows.last).to_be_in_viewport()

    page.get_by_label("Search the transcript").fill("POINT  1")
    expect(page.locator("#heard .line:visible mark")).to_have_text(["point 1"] * 2)
    page.get_by_label("Search the transcript").fill("(.*")
    expect(page.locator("#heard")).to_contain_text("None of 12")
    assert copied(page, "transcript").splitlines()[-1] == f"0:46 {SAID[-1]}"
    name, file = downloaded(page, "Download the transcript as .srt")
    assert name == "my lesson.transcript.srt" and file.read_text().count(" --> ") == len(SAID)
    open_tab(page, "On screen")
    expect(page.locator("#written .line")).to_have_text(["0:05Costs\nRent is high"])
    page.get_by_label("Search the screen text").fill("rent")
    expect(page.locator("#written .line")).to_have_text(["0:05Rent is high"])
    open_tab(page, "Memory")
    expect(page.locator("#memory h2").nth(1)).to_have_text("Relevance of the speech")
    bars = page.locator(".lane").nth(1).locator(".fit").all()
    tallest = max(bars, key=lambda bar: bar.bounding_box()["height"])
    assert tallest.evaluate("bar => parseFloat(bar.style.left)") == pytest.approx(93, abs=1)

    _, file = downloaded(page, "Download the conversation as .txt")
    assert file.read_text() == copied(page, "conversation")
    assert f'Q: When does she mention the budget?\nA: At 0:46: "{SAID[-1]}"' in file.read_text()
    open_tab(page, "Notes")
    assert copied(page, "notes").startswith("# my lesson\n\n## Summary\n\n- 0:00 ")
    with zipfile.ZipFile(downloaded(page, "Download the notes as .zip")[1]) as archive:
        linked = re.findall(r"!\[.*]\((.+)\)", archive.read("notes.md").decode())
        assert linked and sorted(archive.namelist()) == ["notes.md", *linked]
    assert page.evaluate("window.ran") is None


@pytest.mark.parametrize(("name", "codec"), [("a.m4a", "aac"), ("a.wv", "wavpack")])
def test_a_file_with_only_sound_plays_and_is_answered(visit, lesson, tmp_path, name, codec):
    page = visit(write_sound(tmp_path / name, SPEECH[: len(SPEECH) // 5], codec))
    ask(page, "When does she mention the course?")
    expect(page.locator(".worded")).to_contain_text([SAID[0]])
    expect(page.get_by_role("tab")).to_have_text(["Chapters", "Transcript", "Notes", "Memory"])
    expect(page.locator(".chapter")).to_have_count(1)
    page.wait_for_function("() => document.getElementById('player').duration > 9")
    expect(page.locator(".notice")).to_have_count(0)


FILL_THE_STORAGE = """() => {
    let text = "";
    for (let size = 2 ** 23; size >= 1; size /= 2) {
        try {
            sessionStorage.setItem("filling", text + "x".repeat(size));
            text += "x".repeat(size);
        } catch {}
    }
}"""


def test_no_slip_loses_the_conversation(visit, server, story, tmp_path, gate):
    page, first = visit(story), ["From 0:04 to 0:09."]
    ask(page, "When does a dog appear?")
    answers(page).get_by_role("button", name="0:09").last.click()
    (bad := tmp_path / "notes.txt").write_text("No video.")
    choose(page, bad)
    expect(page.locator(".notice")).to_contain_text("notes.txt is not a video")
    expect(answers(page)).to_have_text(first)

    ask(page, "What is slow?")
    page.evaluate(FILL_THE_STORAGE)
    page.get_by_label("Question").fill("Half a que " * 9)
    page.reload()
    expect(answers(page)).to_have_text(first)
    expect(page.locator(".turn").last).to_contain_text("What is slow?Not answered.Ask again")
    expect(page.get_by_label("Question")).to_have_value("Half a que " * 9)
    expect(page.locator("#player")).to_have_js_property("videoWidth", 16)
    assert seconds(page) == 9
    page.evaluate("sessionStorage.removeItem('filling')")
    ask(page, "How long does it stay?")
    expect(answers(page).last).to_have_text("5 seconds: from 0:04 to 0:09.")

    choose(page, write_clip(tmp_path / "road.mp4", range(20), store=lambda rgb: 0 * rgb))
    expect(answers(page)).to_have_count(0)
    for upload in list(server.uploads._by_id.values()):  # As after a restart.
        server.uploads.delete(upload)
    press(page, "Back to story.mp4")
    expect(page.locator(".notice")).to_have_text([re.compile("no longer has story.mp4")])
    choose(page, story)
    ask(page, "When does it leave?")
    expect(answers(page)).to_contain_text([*first, "5 seconds", "At 0:09."])


def test_chapters_give_way_to_a_question_and_can_be_tried_again(visit, story, monkeypatch):
    say, may_end = VlmReader.say, threading.Event()

    def endless(reader, pictures, *request):
        if scripted.thing_in(reader.fetch(pictures)[0]) == "dog":  # It fails once it is let go.
            while not may_end.wait(0.01):
                report(Progress("Looking at picture", 0))
            raise ValueError("The title failed.")
        return say(reader, pictures, *request)

    asker = visit(story)
    expect(asker.locator(".chapter")).to_have_count(3)
    monkeypatch.setattr(VlmReader, "say", endless)
    page = visit(story)
    expect(page.locator("#chapters")).to_contain_text(
        "Titling chapter 2 of 3: Looking at picture 1"
    )
    for visitor in asker, page:
        ask(visitor, "When does a cat appear?")
        expect(answers(visitor)).to_have_text(["From 0:09 to 0:12."])
    may_end.set()
    expect(page.locator("#chapters .notice")).to_have_text("The title failed.")
    monkeypatch.setattr(VlmReader, "say", say)
    press(page, "Find the chapters")
    expect(page.locator(".chapter")).to_have_count(3)


def test_news_leaves_a_reader_where_they_are(visit, story, gate):
    page = visit(story)
    page.set_viewport_size({"width": 900, "height": 640})
    for count in range(1, 4):
        ask(page, "When does a dog appear?")
        expect(answers(page)).to_have_count(count)
    ask(page, "When does a slow cat appear?")
    expect(page.locator(".turn").last.locator("progress")).to_be_in_viewport()
    page.locator("#turns").evaluate("log => { log.scrollTop = 10 }")
    gate.open.set()
    expect(answers(page)).to_have_count(4)
    expect(page.locator("#turns")).to_have_js_property("scrollTop", 10)
