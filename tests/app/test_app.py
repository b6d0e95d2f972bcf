"""The page, served by `hierarq app`. The tests that drive it need Chromium on the PATH."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import gradio_client
import pytest
from playwright.sync_api import expect, sync_playwright

from ..clips import write_clip

QUESTION = "what is the <img src=x onerror='window.ran=1'> dog doing?"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def url(checkpoints, tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "hierarq_hf", "app", "--model", checkpoints["base"]]
    env = os.environ | {
        "TMPDIR": str(scratch := tmp_path_factory.mktemp("app")),
        "PYTHONUNBUFFERED": "1",
    }
    with subprocess.Popen([*command, "--port", str(port)], stdout=subprocess.PIPE, env=env) as app:
        try:
            assert any(b"127.0.0.1" in line for line in app.stdout)
            time.sleep(1)  # Until Gradio waits to be stopped.
            yield f"http://127.0.0.1:{port}"
            app.send_signal(signal.SIGTERM)
            app.wait(30)
            assert not list(scratch.rglob("*.mp4")), "Uploads were left behind."
        finally:
            app.kill()


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed.")
    is_root = hasattr(os, "getuid") and os.getuid() == 0
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=QUIET, chromium_sandbox=not is_root
        )


def visit(browser, url, video, question, elsewhere=None):
    page = browser.new_page()
    page.route(
        lambda address: address.startswith("http") and not address.startswith(url),
        lambda route: (elsewhere is None or elsewhere.append(route.request.url), route.abort()),
    )
    page.goto(url)
    page.locator("#player input[type=file]").set_input_files(video)
    page.wait_for_selector("#player video", state="attached")
    page.get_by_label("Question").fill(question)
    page.get_by_role("button", name="Ask", exact=True).click()
    return page


def test_the_answer_is_the_commands_and_a_bad_upload_is_named(url, hierarq, clip, tmp_path):
    client = gradio_client.Client(url, verbose=False, analytics_enabled=False)

    def ask(video, question):
        return client.predict(gradio_client.handle_file(video), question, api_name="/answer")

    (tmp_path / "a & b.mp4").write_text("Not a video.")
    refusal = ask(tmp_path / "a & b.mp4", "who?")
    assert "b.mp4 is not a video" in refusal and "/" not in refusal.removesuffix("</p>")
    assert "question is empty" in ask(clip, " ") and "too long" in ask(clip, "dog " * 600)
    expected = hierarq("ask", clip, "who is red?")[1].strip()
    assert f"'answer'>{expected.replace(chr(39), '&#x27;')}<" in ask(clip, "who is red?")


def test_visitors_see_only_their_own_and_evidence_seeks_the_player(browser, url, clip, tmp_path):
    elsewhere = []
    first = visit(browser, url, clip, QUESTION, elsewhere)
    second = visit(browser, url, write_clip(tmp_path / "b.mp4", range(200)), "what happens now?")
    for page, own, other in (first, QUESTION, "happens"), (second, "happens", "dog doing"):
        expect(page.locator("#report")).to_contain_text("Long-term memory", timeout=30_000)
        text = page.locator("#report").inner_text()
        assert own in text and other not in text
    assert first.evaluate("window.ran") is None and not elsewhere
    second.locator(".evidence button").first.click()
    assert second.evaluate("document.querySelector('#player video').currentTime") >= 17


def test_a_reading_can_be_cancelled_and_the_example_then_runs(browser, url, tmp_path):
    page = visit(
        browser, url, write_clip(tmp_path / "long.mp4", range(0, 200_000, 1000)), "who is red?"
    )
    expect(page.locator("#report")).to_contain_text("Reading", timeout=30_000)
    page.get_by_role("button", name="Cancel").click()
    time.sleep(1)
    expect(page.locator("#report")).to_have_text("Cancelled.")
    page.get_by_role("button", name="Example").click()
    expect(page.locator("#report .answer")).to_be_attached(timeout=30_000)
    page.locator("#player").get_by_label("Clear").click()
    expect(page.locator("#report")).to_contain_text("The answer appears here")
