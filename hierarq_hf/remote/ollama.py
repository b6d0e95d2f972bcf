"""Asking Ollama by its own chat API, where it can be told to refuse what does not fit.

Its OpenAI endpoint makes a message of each part, and drops the earliest ones by a guess at their
size. The reply shows no sign of it, and neither does the count of tokens.
"""

import re

from .connection import Check, Connection, Json
from .faults import Fault

FIRST_VERSION = [0, 12, 6]  # Earlier ones ignore `truncate`.


def find_abilities(connection: Connection, root: str, model: str, check: Check) -> list[str] | None:
    """Return what Ollama says that the model can do, or None if the server is another one."""
    try:
        connection.get(f"{root}/", check)  # Other servers imitate its API, but not its greeting.
        return None
    except Fault as fault:
        if fault.cause in ("unreachable", "silent"):
            raise
        if fault.said != "Ollama is running":
            return None
    version = str(connection.get(f"{root}/api/version", check).get("version"))
    numbers = [int(number) for number in re.findall(r"\d+", version)[:3]]
    if any(numbers) and numbers < FIRST_VERSION:  # A build from source calls itself 0.0.0.
        raise Fault("old", version)
    return connection.get(f"{root}/api/show", check, {"model": model}).get("capabilities") or []


def as_request(body: Json, abilities: list[str]) -> Json:
    """Translate a request. A message for each part keeps each picture beside its caption."""
    messages = [
        {"role": message["role"], **as_message(part)}
        for message in body["messages"]
        for part in message["content"]
    ]
    if abilities and "vision" not in abilities and any("images" in x for x in messages):
        raise Fault("text only", "Ollama lists no vision for it")
    options = {
        name: body[name] for name in ("temperature", "top_p", "seed", "stop") if name in body
    }
    return {
        **{name: body[name] for name in ("model", "logprobs", "top_logprobs") if name in body},
        **({"think": False} if "reasoning_effort" in body else {}),
        "messages": messages,
        "options": {**options, "num_predict": body.get("max_tokens")},
        "truncate": False,
        "shift": False,  # Or a long reply would push the first pictures out.
    }


def as_message(part: Json) -> Json:
    if part["type"] == "text":
        return {"content": part["text"]}
    return {"content": "", "images": [part["image_url"]["url"].partition(",")[2]]}


def as_chunk(event: Json) -> Json:
    """Translate a line of the reply."""
    message = event.get("message") or {}
    choice = {
        "delta": {"content": message.get("content"), "reasoning": message.get("thinking")},
        "logprobs": {"content": event.get("logprobs")},
        "finish_reason": event.get("done") and event.get("done_reason", "stop"),
    }
    return {"choices": [choice]}
