"""What a request for a chat completion may hold, and the conversation that it stands for."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from ..questions.follow_ups import Turn
from .refusals import Refusal

MOST_REQUEST_BYTES = 200 * 10**6
FOR_LARGER_VIDEOS = "Put the video in the folder given to --videos, and send its name."
MOST_TOKENS = 4096
LEAST_TEMPERATURE = 1e-4  # A lower one counts as 0, since dividing by it may overflow.
# Other parameters would change the answer, so they are refused unless they are off.
HARMLESS = {
    *("user", "metadata", "safety_identifier", "request_id", "store", "service_tier", "priority"),
    *("prompt_cache_key", "prompt_cache_retention", "prompt_cache_options", "cache_salt"),
    *("cache_prompt", "keep_alive", "tool_choice", "parallel_tool_calls"),
    *("function_call", "cache_control", "session_id", "usage", "timings_per_token"),
    "chat_template_kwargs",
}
ABOUT_THINKING = re.compile("think|reasoning")  # It never thinks.
# Where off is another value than nothing.
NEUTRAL = {
    **dict.fromkeys(["best_of", "length_penalty", "repeat_penalty", "typical_p", "tfs_z"], 1),
    **dict.fromkeys(["add_generation_prompt", "skip_special_tokens"], True),
    "spaces_between_special_tokens": True,
    "verbosity": "medium",
}
OFF: list[Any] = [None, False, 0, [], {}, "none", ["text"], {"type": "text"}]


def _written_out(value: Any, key: str) -> Any:
    return {key: value} if isinstance(value, str) else value


def _none_if_unlimited(tokens: Any) -> Any:
    return None if tokens == -1 else tokens  # As llama.cpp's clients write it.


def _as_parts(content: Any) -> Any:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


class Link(BaseModel):
    model_config = ConfigDict(extra="forbid")  # An "fps" or a "start" must not be dropped.
    url: str
    detail: str | None = None


class File(BaseModel):
    model_config = ConfigDict(extra="forbid")
    file_data: str
    filename: str | None = None
    format: str | None = None
    file_id: None = None

    @property
    def url(self) -> str:
        """Clients send a data URL, or only its base64."""
        is_url = self.file_data[:5].lower() == "data:"
        return self.file_data if is_url else f"data:;base64,{self.file_data}"


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid")
    type: Literal["text", "video_url", "image_url", "file"]
    text: str = ""
    video_url: Annotated[Link | None, BeforeValidator(lambda x: _written_out(x, "url"))] = None
    image_url: Annotated[Link | None, BeforeValidator(lambda x: _written_out(x, "url"))] = None
    file: File | None = None
    # For clients' records, and other servers' caches.
    id: Any = None
    annotations: Any = None
    uuid: Any = None
    cache_control: Any = None
    prompt_cache_breakpoint: Any = None

    @property
    def url(self) -> str:
        if (link := getattr(self, self.type)) is None:
            raise Refusal(400, f'A part of type {self.type} needs "{self.type}".', param="messages")
        return link.url


class Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant"]
    content: Annotated[list[Part], BeforeValidator(_as_parts)] = []

    @property
    def text(self) -> str:
        return " ".join(part.text for part in self.content if part.type == "text").strip()


class StreamOptions(BaseModel):
    include_usage: bool | None = None


@dataclass(frozen=True)
class Talk:
    url: str  # Of the video.
    instructions: str
    turns: list[Turn]
    question: str


class CompletionRequest(BaseModel):
    model_config = ConfigDict(extra="allow")
    messages: list[Message] = Field(min_length=1)
    model: str | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    max_tokens: Annotated[int | None, BeforeValidator(_none_if_unlimited)] = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    top_k: int | None = Field(None, ge=-1)
    repetition_penalty: float | None = Field(None, gt=0, le=2)
    seed: int | None = Field(None, ge=-(2**63), lt=2**63)
    stop: Annotated[
        list[str] | None, BeforeValidator(lambda x: [x] if isinstance(x, str) else x)
    ] = None
    n: Literal[1] | None = None

    def generation(self) -> dict[str, Any]:
        """Return the arguments of `generate`."""
        for name, value in (self.model_extra or {}).items():
            is_harmless = name in HARMLESS or ABOUT_THINKING.search(name)
            if not is_harmless and value not in [*OFF, NEUTRAL.get(name)]:
                raise Refusal(400, f"{name} is not supported.", "unsupported_parameter", name)
        options: dict[str, Any] = {}
        if tokens := self.max_completion_tokens or self.max_tokens:
            options["max_new_tokens"] = min(tokens, MOST_TOKENS)
        options["do_sample"] = (self.temperature or 0) >= LEAST_TEMPERATURE and self.top_p != 0
        if options["do_sample"]:
            options |= {"temperature": self.temperature, "top_p": self.top_p or 1.0}
            if self.top_k is not None:
                options["top_k"] = max(self.top_k, 0)  # 0 and -1 both mean all.
        if self.repetition_penalty not in (None, 1):
            options["repetition_penalty"] = self.repetition_penalty
        return options

    def talk(self) -> Talk:
        """Return the latest video, and what has been said since it was sent."""
        url, instructions, asked = None, [], []
        turns: list[Turn] = []
        for message in self.messages:
            if links := [part.url for part in message.content if part.type != "text"]:
                if len(links) > 1:
                    text = f"A message has {len(links)} videos or pictures. Send one at a time."
                    raise Refusal(400, text, param="messages")
                if url not in (None, links[0]):
                    turns = []
                url = links[0]
            if message.role == "user":
                asked.append(message.text)  # The video and its question may come apart.
            elif message.role == "assistant":
                if question := " ".join(asked).strip():
                    turns.append(Turn(question, message.text))
                asked = []
            else:
                instructions.append(message.text)
        if not asked:
            raise Refusal(400, "The last message must be the user's.", param="messages")
        if url is None:
            text = "There is no video. Add a video_url part to a message."
            raise Refusal(400, text, param="messages")
        return Talk(url, "\n".join(instructions), turns, " ".join(asked).strip())
