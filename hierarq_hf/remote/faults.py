"""What went wrong with a server, and the line that says what to do about it.

Servers agree on no error codes, so their wording has to tell.
"""

import re

TOO_LONG = (
    r"context[ _](length|size|window)|maximum model length|maximum number of tokens"
    r"|(prompt|input) is too long|too many images|at most [1-9]\d* image|only supports one image"
    r"|image count|(maximum|max) (of \d+|number of) images"
)
TEXT_ONLY = (
    r"not a multimodal|(not|n't|that) support (image|vision|multimodal)|at most 0 image"
    r"|image(s| input|_url) (is|are) (not|only) supported|missing data required for image"
)
UNKNOWN_MODEL = r"model.*(not found|not exist)|(invalid|unknown|not a valid) model|is pinned to"
# The first row that fits both the status and the wording gives the cause.
CAUSES = [
    ("key", "401", ""),
    ("busy", "429", ""),
    ("redirect", r"3\d\d", ""),
    ("text only", "", TEXT_ONLY),
    ("too long", "", TOO_LONG),
    ("too long", "413", ""),
    ("refusal", "", "content[ _](filter|policy|management)|flagged"),
    ("key", "400", "api.key"),
    ("forbidden", "402|403", ""),
    ("model", r"4\d\d", UNKNOWN_MODEL),
    ("model", "404", "model"),
    ("path", "404|405", ""),
    ("path", "", "unexpected endpoint"),  # LM Studio says so with status 200.
    ("rejected", r"4\d\d", ""),
]
LINES = {
    "key": "{host} wants a valid key. Set HIERARQ_SERVER_KEY to one.",
    "forbidden": "{host} denies access ({said}). Check HIERARQ_SERVER_KEY and its account.",
    "busy": "{host} is limiting requests ({said}). Try again later, or check your quota.",
    "redirect": "{host} redirects elsewhere, and nothing is sent there. Give the final URL.",
    "text only": "{model} at {host} takes no pictures ({said}). Choose a vision model.",
    "too long": "The request is too large for {model} at {host} ({said}). Send fewer pictures, or "
    "raise the server's limit (for Ollama, restart it with OLLAMA_CONTEXT_LENGTH=32768).",
    "refusal": "{model} at {host} refused to answer ({said}). Reword it, or try another model.",
    "model": "{host} has no model {model} ({said}). Check the name.",
    "path": "{host} has no chat API at that URL. Check its path, which usually ends in /v1.",
    "rejected": "{host} rejected the request ({said}). Check the model and the settings.",
    "failed": "{host} failed ({said}). Try again, or look at the server's log.",
    "unreachable": "Can't reach {host} ({said}). Check the URL, and that the server is running.",
    "silent": "{host} sent nothing for {said}. Try a smaller model or fewer pictures.",
    "broken": "The reply from {host} broke off. Try again, or look at the server's log.",
    "empty": "{model} at {host} gave no answer, at most thoughts. Allow more tokens, or choose a "
    "model that does not think.",
    "old": "Ollama {said} at {host} drops pictures that don't fit without a word. Update it.",
}


class ServerError(ValueError):
    """The server gave no answer. One line says why, and what to do."""


class TooLong(ServerError):
    """The request does not fit the context, or has more pictures than the server takes."""


class Fault(Exception):
    """A failure that may yet be mended. Not for users: what the server said may hold the key."""

    def __init__(self, cause: str, said: str = "") -> None:
        super().__init__(cause)
        self.cause, self.said = cause, said


def fault_of(status: int, error: object) -> Fault:
    """Tell the cause from a response's status and body, or from an error within a stream."""
    said = wording(error) or f"status {status}"
    for cause, statuses, pattern in CAUSES:
        if re.match(statuses, str(status)) and re.search(pattern, said, re.IGNORECASE):
            return Fault(cause, said)
    return Fault("failed", said)


def wording(error: object) -> str:
    if isinstance(error, list):
        return " ".join(map(wording, error))
    if not isinstance(error, dict):
        return str(error or "")
    # Not the rest, which may repeat the request. OpenRouter keeps a provider's words in metadata.
    names = "error", "message", "detail", "msg", "loc", "param", "metadata", "raw"
    return wording([error[name] for name in names if error.get(name)])
