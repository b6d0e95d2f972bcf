import argparse
import io
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from ..asking.conversation import Conversation, Reply
from ..asking.display import NOT_SURE, answer_record, json_line, times_text
from ..asking.listener import Listener, Stopped
from ..shared.answers import check_answers
from ..shared.evidence import words_of
from ..storage.feature_cache import FeatureCache
from ..text.escaping import one_line
from ..video.errors import VideoError
from .shared_steps import Footage, model_for, say

GREETING = "Ask away. Ctrl-C stops an answer, /new forgets what was said, and /exit ends."
ENDINGS = "/exit", "/quit", "exit", "quit"


def run(args: argparse.Namespace) -> None:
    footage = Footage(args)
    if footage.is_folder:
        raise ValueError("A chat is about one video. `hierarq ask` takes a folder of them.")
    model = model_for(args)
    cache = FeatureCache(model, footage.processor, args.cache_gb)
    conversation = Conversation(cache, footage.clip(footage.videos[0]))
    conversation.read()

    is_typed, refused = sys.stdin.isatty(), 0
    for line in _lines(is_typed):
        if line.lower() in ENDINGS:
            break
        if line.lower() == "/new":
            conversation.go_on_from([])
            continue
        try:
            _answer(conversation, line, args.json, is_typed)
        except Stopped:
            print(flush=True)
        except VideoError:
            raise
        except ValueError as error:
            say(str(error))
            refused += 1
    if refused and not is_typed:
        raise ValueError(f"{refused} of the questions could not be answered.")


def _lines(is_typed: bool) -> Iterator[str]:
    """Yield the lines of standard input that are not empty."""
    if isinstance(sys.stdin, io.TextIOWrapper):  # A stray byte then costs only its own question.
        encoding = sys.stdin.encoding if is_typed else "utf-8"
        sys.stdin.reconfigure(encoding=encoding, errors="surrogateescape")
    if is_typed:
        with suppress(ImportError):  # Windows lacks it.
            import readline  # noqa: F401 - It gives `input` editing and a history.
        print(GREETING, file=sys.stderr)
    shows_prompt = is_typed and sys.stdout.isatty()
    with suppress(EOFError):
        while True:
            line = input("> " if shows_prompt else "")
            if line := line.removeprefix("\N{BYTE ORDER MARK}").strip():
                yield line


def _answer(conversation: Conversation, question: str, as_json: bool, is_typed: bool) -> None:
    listener = Listener() if as_json else Listener(on_text=_print_piece)
    with _stopped_by_ctrl_c(listener) if is_typed else nullcontext():
        reply = conversation.ask(question, listener)
    check_answers([reply.answer])
    if as_json:
        print(json_line({"question": question} | answer_record(reply.answer)), flush=True)
    else:
        print("" if reply.answer.sure else f" {NOT_SURE}", _times_of(reply), sep="", flush=True)


def _print_piece(piece: str) -> None:
    print(one_line(piece), end="", flush=True)


def _times_of(reply: Reply) -> str:
    evidence = reply.answer.evidence
    is_still = len(reply.trace.times) == 1 and not any(map(words_of, evidence))
    return f"  [{times_text(evidence)}]" if evidence and not is_still else ""


@contextmanager
def _stopped_by_ctrl_c(listener: Listener) -> Iterator[None]:
    """Not by catching `KeyboardInterrupt`: SIGTERM raises that too, and must end the chat."""
    before = signal.signal(signal.SIGINT, lambda *_: listener.stop.set())
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
