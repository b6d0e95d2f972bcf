"""`hierarq serve`, called by OpenAI's own client."""

import base64
import io
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import openai
import pytest
from PIL import Image

from hierarq_hf import HierarQChatModel, answer_questions, read_frames
from hierarq_hf.app import api_routes, job_queue
from hierarq_hf.app.server import listen
from hierarq_hf.asking.display import span_records
from hierarq_hf.storage.feature_cache import FeatureCache

from .. import scripted, tiny
from ..clips import picture, write_clip
from ..sounds import script_matcher, srt
from ..test_docs import python_in
from .conftest import running

PATIENCE = 30  # Seconds, for what takes a moment.


@contextmanager
def client_of(loaded, folder=None, key=None):
    cache = FeatureCache(*loaded, gigabytes=0)
    with (
        listen("127.0.0.1", 0) as port,
        api_routes.api_server(cache, "me/tiny", port, folder, key) as server,
        running(server) as url,
        openai.OpenAI(base_url=f"{url}/v1", api_key="any", max_retries=0) as client,
    ):
        client.server = server
        yield client


@pytest.fixture(scope="module")
def folder(clip, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served") / "videos"
    (folder / "a b").mkdir(parents=True)
    for copy in "clip.mp4", "a b/é.mp4", "../private.mp4":
        shutil.copy(clip, folder / copy)
    (folder / "link.mp4").symlink_to(folder.parent / "private.mp4")
    (folder / "notes.txt").write_text("No video.")
    scripted.write_story(folder / "story.mp4")
    return folder


@pytest.fixture(scope="module")
def client(chat, folder):
    with client_of(chat, folder) as client:
        yield client


def data_url(content):
    return f"data:video/mp4;base64,{base64.b64encode(content).decode()}"


def user(text, url="clip.mp4"):
    video = {"type": "video_url", "video_url": {"url": url}}
    return {"role": "user", "content": [video, {"type": "text", "text": text}]}


def create(client, *messages, **options):
    return client.chat.completions.create(model="me/tiny", messages=messages, **options)


def said(client, *messages, **options):
    return create(client, *messages, **options).choices[0].message.content


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_the_model_list(client):
    assert [model.id for model in client.models.list()] == ["me/tiny"]
    assert client.models.retrieve("me/tiny").object == "model"
    with pytest.raises(openai.NotFoundError, match="me/tiny"):
        client.models.retrieve("gpt")


@pytest.mark.parametrize("family", ["chat", "paper"])
def test_whole_or_streamed_the_answer_is_that_of_ask(family, chat, root, clip):
    loaded = chat if family == "chat" else tiny.load(root, "blip", **tiny.BASE)
    (expected,) = answer_questions(*loaded, read_frames(clip), ["Who is red?"])
    message = user("Who is red?", data_url(clip.read_bytes()))
    with client_of(loaded) as client:
        whole = create(client, message)
        options = {"stream": True, "stream_options": {"include_usage": True}}
        *chunks, last = create(client, message, **options)
        with pytest.raises(openai.BadRequestError, match="without --videos"):
            create(client, user("Who?", str(clip)))
    openai.types.chat.ChatCompletion.model_validate(whole.to_dict())
    assert whole.choices[0].message.content == expected.text
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == expected.text
    assert whole.evidence == chunks[-1].evidence == span_records(expected.evidence)
    assert chunks[-1].choices[0].finish_reason == whole.choices[0].finish_reason
    assert last.usage == whole.usage and whole.usage.completion_tokens > 0


def test_the_manuals_python(client, folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    code = python_in("docs/serve.md").replace("http://127.0.0.1:8000/v1", str(client.base_url))
    exec(code, {})
    assert "'start'" in capsys.readouterr().out


def test_a_file_in_the_folder_by_any_of_its_names(client, folder):
    file = folder / "a b/é.mp4"
    names = "clip.mp4", "a b/é.mp4", str(file), file.as_uri()
    assert len({said(client, user("Who?", name)) for name in names}) == 1


def test_a_follow_up_is_about_the_latest_video_and_its_turns(client, monkeypatch):
    scripted.install(monkeypatch, HierarQChatModel)
    first = [user("Is there a dog?", "story.mp4"), {"role": "assistant", "content": "Yes."}]
    follow_up = {"role": "user", "content": "When does it appear?"}
    reply = create(client, {"role": "system", "content": "Be brief."}, *first, follow_up)
    assert reply.choices[0].message.content == "From 0:04 to 0:09."
    assert reply.choices[0].finish_reason == "stop"
    alone = user("When does it appear?", "./story.mp4")
    assert said(client, *first, alone) == said(client, alone) != "From 0:04 to 0:09."


def test_length_stop_and_seed(client):
    message = user("Who?")
    whole, cut = said(client, message), create(client, message, max_tokens=2).choices[0]
    assert (cut.message.content, cut.finish_reason) == (whole[:2], "length")
    chunks = create(client, message, stop=whole[3:5], stream=True)
    streamed = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert streamed == whole.partition(whole[3:5])[0]
    samples = [said(client, message, temperature=2, seed=seed) for seed in (1, 1, 2)]
    assert samples[0] == samples[1] != samples[2]
    assert said(client, message, temperature=1e-45) == whole


def test_eight_clients_at_once_get_what_they_would_alone(client, tmp_path):
    clips = [write_clip(tmp_path / f"{x}.mp4", range(30 * x, 30 * x + 30)) for x in range(8)]
    messages = [user(f"What is {x.stem}?", data_url(x.read_bytes())) for x in clips]

    def ask(message):
        reply = create(client, message, temperature=1, seed=3)
        return reply.choices[0].message.content, str(reply.evidence)

    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(ask, messages))
    assert together == list(map(ask, messages)) and len(set(together)) > 1


WITH_FPS = {"type": "video_url", "video_url": {"url": "clip.mp4", "fps": 2}}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("messages", "options", "cause"),
    [
        ([{"role": "user", "content": "Who?"}], {}, "no video"),
        ([user(" ")], {}, "question is empty"),
        ([user("dog " * 20_000)], {}, "too long"),
        ([user("Who?"), {"role": "assistant", "content": "A"}], {}, "last message"),
        ([{"role": "user", "content": user("Who?")["content"] * 2}], {}, "2 videos"),
        ([{"role": "user", "content": [WITH_FPS]}], {}, "video_url.fps"),
        ([{"role": "user", "content": [{"type": "video_url"}]}], {}, "needs"),
        ([user("Who?", "notes.txt")], {}, "notes.txt is not a video"),
        ([user("Who?", data_url(b"words"))], {}, "content is not a video"),
        ([user("Who?", "data:video/mp4;base64,@@")], {}, "not valid base64"),
        ([user("Who?", "gone.mp4")], {}, "no such file"),
        ([user("Who?", "../private.mp4")], {}, "no such file"),
        ([user("Who?", "link.mp4")], {}, "no such file"),
        ([user("Who?", "a b")], {}, "no such file"),
        ([user("Who?")], {"n": 2}, "n: "),
        ([user("Who?")], {"response_format": {"type": "json_object"}}, "response_format"),
        ([], {}, "messages: "),
    ],
)
def test_refusals_have_openais_shape_and_no_path(client, messages, options, cause, stream):
    with pytest.raises(openai.BadRequestError) as caught:
        create(client, *messages, stream=stream, **options)
    error = caught.value.body
    assert error.keys() == {"message", "type", "param", "code"} and cause in error["message"]
    assert "hierarq-serve" not in error["message"] and "served" not in error["message"]


def test_no_address_is_opened_or_quoted(client):
    with socket.create_server(("127.0.0.1", 0)) as ours:
        url = f"http://127.0.0.1:{ours.getsockname()[1]}/secret.mp4"
        with pytest.raises(openai.BadRequestError, match="opens no address") as caught:
            create(client, user("Who?", url))
        ours.setblocking(False)
        with pytest.raises(BlockingIOError):
            ours.accept()
    assert "secret" not in str(caught.value)


def test_other_refusals(client, clip, monkeypatch):
    with pytest.raises(openai.NotFoundError) as caught:
        client.embeddings.create(model="me/tiny", input="dog")
    assert caught.value.type == "invalid_request_error"
    for header in {"Origin": "http://other.test"}, {"Origin": "null"}, {"Host": "other.test"}:
        with pytest.raises(openai.PermissionDeniedError):
            create(client, user("Who?"), extra_headers=header)
    monkeypatch.setattr(api_routes, "MOST_REQUEST_BYTES", 1000)
    with pytest.raises(openai.APIStatusError, match="413.*--videos"):
        create(client, user("Who?", data_url(clip.read_bytes())))


def test_a_key_is_needed_once_there_is_one(chat):
    with client_of(chat, key="sesame") as client:
        with pytest.raises(openai.AuthenticationError):
            client.models.list()
        assert client.with_options(api_key="sesame").models.list().data


def test_a_client_that_leaves_cancels_its_work_running_or_waiting(client, gate, monkeypatch):
    stream = create(client, user("Who is slow?"), stream=True)
    with pytest.raises(openai.APITimeoutError):
        create(client, user("Who waits?"), timeout=0.3)
    wait_until(lambda: len(client.server.workers[0]._jobs) == 1)
    monkeypatch.setattr(job_queue, "MOST_JOBS", 1)
    with pytest.raises(openai.RateLimitError):
        create(client, user("Who is one too many?"))
    monkeypatch.setattr(job_queue, "MOST_JOBS", 2)
    stream.close()
    assert gate.stopped.wait(PATIENCE) and said(client, user("Who?"))
    assert gate.questions == ["Who is slow?", "Who?"]


def test_a_stream_is_told_of_a_shutdown(chat, folder, gate):
    with client_of(chat, folder) as client:
        stream = create(client, user("Who is slow?"), stream=True)
        client.server.should_exit = True
        with pytest.raises(openai.APIError, match="stopping"):
            list(stream)


def test_what_cannot_change_the_answer_is_ignored(client):
    fields = {"prompt_cache_retention": "24h", "repetition_penalty": 1.0, "top_k": -1, "min_p": 0}
    fields |= {"chat_template_kwargs": {"enable_thinking": False}, "length_penalty": 1.0}
    fields |= {"thinking": {"type": "disabled"}, "usage": {"include": True}, "max_tokens": -1}
    message = user("Why?")
    message["content"][0] |= {"uuid": "a", "id": "b", "cache_control": {"type": "ephemeral"}}
    assert said(client, message, extra_body=fields) == said(client, user("Why?"))
    with pytest.raises(openai.BadRequestError, match="length_penalty"):
        said(client, message, extra_body={"length_penalty": 2})


def test_a_video_as_a_file_part_or_as_a_list_of_frames(client, clip):
    question = "How long is this video?"
    for data in data_url(clip.read_bytes()), base64.b64encode(clip.read_bytes()).decode():
        message = user(question)
        message["content"][0] = {"type": "file", "file": {"filename": "a.mp4", "file_data": data}}
        assert said(client, message) == "6 seconds."
    Image.fromarray(picture(0)).save(jpeg := io.BytesIO(), "JPEG")
    for count in range(2, 8):  # More than the server keeps.
        frames = ",".join([base64.b64encode(jpeg.getvalue()).decode()] * count)
        assert (
            said(client, user(question, f"data:video/jpeg;base64,{frames}")) == f"{count} seconds."
        )


@pytest.mark.parametrize(("place", "is_read"), [("a b", True), ("..", False)])
def test_a_link_to_subtitles_is_followed_only_within_the_folder(
    client, folder, monkeypatch, place, is_read
):
    script_matcher(monkeypatch)
    video = shutil.copy(folder / "clip.mp4", folder / f"linked {is_read}.mp4")
    (folder / place / "notes.srt").write_text(srt((1, 2, "The code is swordfish.")))
    video.with_suffix(".srt").symlink_to(folder / place / "notes.srt")
    assert ("swordfish" in said(client, user("What is said?", video.name))) == is_read
