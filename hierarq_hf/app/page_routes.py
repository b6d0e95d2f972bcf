"""The page's side of the server. What has been said is kept in the visitor's browser, not here."""

import asyncio
import math
import socket
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from typing import Any

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import FileResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from ..asking.conversation import RecentConversations
from ..asking.demo_clip import write_demo_clip
from ..asking.display import json_line
from ..asking.listener import Listener
from ..asking.senses import check_footage, listens, reads_screens
from ..families.choosing import family_for
from ..questions.follow_ups import Turn
from ..shared.answers import check_answers
from ..storage.atomic_files import scratch_folder
from ..storage.feature_cache import FeatureCache
from ..video.tracks import sound_seconds
from .job_queue import FIRST, Event, Rank, Urgency, Worker
from .page_preview import write_preview
from .page_report import report_of, report_of_notes, report_of_words
from .page_timelines import timelines
from .page_uploads import MOST_UPLOADED_BYTES, Upload, Uploads
from .refusals import json_response, known_as, limited_body, parsed_body, refusal_for
from .server import Server, listen, listen_from, url_of

FIRST_PORT = 7860
MOST_SAID_BYTES = 10**6
CACHE_GIGABYTES = 3
STATIC = Path(__file__).with_name("static")
# The page loads nothing from another site, and runs no script but its own.
POLICY = "default-src 'self'; img-src 'self' data:; media-src 'self' blob:"


class Asked(BaseModel):
    question: str
    turns: list[Turn] = []


class Page:
    def __init__(self, cache: FeatureCache, folder: Path) -> None:
        self.processor, self.conversations = cache.processor, RecentConversations(cache)
        self.uploads = Uploads(folder)
        self.example = write_demo_clip(folder / "example.mp4")  # No upload, so it never expires.
        self.model_worker, self.preview_worker = Worker(), Worker()
        self.routes = [
            Route("/", self.index),
            Mount("/static", StaticFiles(directory=STATIC)),
            Route("/example.mp4", self.get_example),
            Route("/videos", self.upload, methods=["POST"]),
            Route("/videos/{id}", self.delete, methods=["DELETE"]),
            Route("/videos/{id}/original", self.get_original),
            Route("/videos/{id}/read", self.read, methods=["POST"]),
            Route("/videos/{id}/ask", self.ask, methods=["POST"]),
            Route("/videos/{id}/chapters", self.chapters, methods=["POST"]),
            Route("/videos/{id}/notes", self.notes, methods=["POST"]),
            Route("/videos/{id}/preview", self.make_preview, methods=["POST"]),
            Route("/videos/{id}/preview.mp4", self.get_preview),
        ]

    async def index(self, _: Request) -> Response:
        return FileResponse(STATIC / "page.html", headers={"Content-Security-Policy": POLICY})

    async def get_example(self, _: Request) -> Response:
        return FileResponse(self.example)

    async def upload(self, request: Request) -> Response:
        """The body is the file. Its content decides whether it is a video, and not its name."""
        upload = self.uploads.new(request.query_params.get("name", "The file"))
        pieces = limited_body(request, MOST_UPLOADED_BYTES, "`hierarq chat` takes any size.")
        try:
            with upload.in_use(), known_as(upload.name, upload.video):
                with upload.video.open("wb") as file:
                    async for piece in pieces:
                        file.write(piece)
                checked = upload.video, None, 1, listens(self.processor)
                upload.seconds = await asyncio.to_thread(check_footage, *checked)
        except BaseException:
            self.uploads.delete(upload)
            raise
        has_pictures = sound_seconds(upload.video) is None
        facts = {"id": upload.id, "seconds": upload.seconds, "has_pictures": has_pictures}
        return json_response(facts | {"tabs": self._tabs(has_pictures)})

    def _tabs(self, has_pictures: bool) -> list[str]:
        """Name those that this model can fill."""
        writes = family_for(self.processor).writes_chapters
        is_offered = {
            "chapters": writes,
            "heard": listens(self.processor),
            "written": has_pictures and reads_screens(self.conversations.cache.model.config),
            "notes": writes,
            "memory": True,
        }
        return [tab for tab in is_offered if is_offered[tab]]

    async def get_original(self, request: Request) -> Response:
        """For a page that was reloaded, and has lost its file. No browser may take it for HTML."""
        headers = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
        video = self._upload_of(request).video
        return FileResponse(video, headers=headers, media_type="application/octet-stream")

    async def delete(self, request: Request) -> Response:
        self.uploads.delete(self._upload_of(request))
        return Response(status_code=204)

    async def read(self, request: Request) -> Response:
        def take_in(upload: Upload, listener: Listener) -> dict[str, Any]:
            return report_of_words(self.conversations.about(upload.video).read(listener))

        rank = Rank(Urgency.READING, self._upload_of(request).seconds or math.inf)
        return self._follow(request, self.model_worker, take_in, rank)

    async def ask(self, request: Request) -> Response:
        asked = await parsed_body(request, Asked, MOST_SAID_BYTES, "Shorten the question.")

        def answer(upload: Upload, listener: Listener) -> dict[str, Any]:
            conversation = self.conversations.about(upload.video)
            conversation.go_on_from(asked.turns)
            reply = conversation.ask(asked.question, listener)
            check_answers([reply.answer])
            memory = timelines(reply, upload.seconds)
            return report_of(reply, conversation.clip) | {"memory": memory}

        return self._follow(request, self.model_worker, answer)

    async def chapters(self, request: Request) -> Response:
        def find(upload: Upload, listener: Listener) -> list[dict[str, Any]]:
            chapters = self.conversations.about(upload.video).chapters(listener)
            return [chapter._asdict() for chapter in chapters]

        return self._follow(request, self.model_worker, find, Rank(Urgency.OVERVIEW))

    async def notes(self, request: Request) -> Response:
        def write(upload: Upload, listener: Listener) -> dict[str, Any]:
            conversation = self.conversations.about(upload.video)
            summary, chapters = conversation.notes(listener)
            return report_of_notes(PurePath(upload.name).stem, summary, chapters, conversation.clip)

        return self._follow(request, self.model_worker, write, Rank(Urgency.OVERVIEW))

    async def make_preview(self, request: Request) -> Response:
        def write(upload: Upload, listener: Listener) -> str:
            write_preview(upload.video, upload.preview, listener)
            return f"videos/{upload.id}/preview.mp4"

        return self._follow(request, self.preview_worker, write)

    async def get_preview(self, request: Request) -> Response:
        preview = self._upload_of(request).preview
        return FileResponse(preview) if preview.exists() else Response(status_code=404)

    def _upload_of(self, request: Request) -> Upload:
        return self.uploads.get(request.path_params["id"])

    def _follow(
        self,
        request: Request,
        worker: Worker,
        work: Callable[[Upload, Listener], Any],
        rank: Rank = FIRST,
    ) -> Response:
        """Queue work on the request's video, and send its events as lines of JSON."""
        upload = self._upload_of(request)

        def named_work(listener: Listener) -> Any:
            with known_as(upload.name, upload.video):
                return work(upload, listener)

        job = worker.submit(request, named_work, rank)

        async def lines() -> AsyncIterator[str]:
            with upload.in_use():
                try:
                    async for event in job:
                        yield f"{json_line(_record_of(event))}\n"
                except Exception as error:
                    yield f"{json_line(refusal_for(error).record())}\n"

        return StreamingResponse(lines(), media_type="application/x-ndjson")


def _record_of(event: Event) -> dict[str, Any]:
    if event.kind != "progress":
        return event._asdict()
    return {"kind": event.kind, "value": {"text": event.value.text, "share": event.value.share}}


class PageServer(Server):
    def __init__(self, page: Page, port: socket.socket) -> None:
        super().__init__(page.routes, [page.model_worker, page.preview_worker], port)
        self.uploads = page.uploads

    async def on_tick(self, counter: int) -> bool:
        self.uploads.tidy()
        return await super().on_tick(counter)


@contextmanager
def page_server(model: Any, processor: Any, port: socket.socket) -> Iterator[PageServer]:
    """Yield a server that is ready to run. Uploads and features are deleted after the block."""
    with scratch_folder(Path(tempfile.gettempdir()), "hierarq-app") as folder:
        cache = FeatureCache(model, processor, CACHE_GIGABYTES, folder / "features")
        page = Page(cache, folder)
        with closing(page.conversations):
            yield PageServer(page, port)


def serve(model: Any, processor: Any, port: int | None = None, host: str = "127.0.0.1") -> None:
    """Serve the page until Ctrl-C. Uploads and features are then deleted."""
    listening = listen_from(host, FIRST_PORT) if port is None else listen(host, port)
    with listening, page_server(model, processor, listening) as server:
        print(f"The page is at {url_of(listening)}", flush=True)
        server.run_until_stopped()
