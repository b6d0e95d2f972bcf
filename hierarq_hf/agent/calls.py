"""Running a call in a thread, while its client hears how it goes and may cancel it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor
from itertools import count

from mcp.server.mcpserver import Context

from ..text.escaping import one_line
from .library import Tell

BEAT = 1.0  # Seconds between notes of progress. They keep a client from timing out.


async def run_in[Result](
    threads: Executor, work: Callable[[Tell], Result], context: Context
) -> Result:
    doing = "Waiting"

    def tell(text: str) -> None:
        nonlocal doing
        doing = text
        if is_over:
            raise CancelledError

    is_over = False
    future = asyncio.get_running_loop().run_in_executor(threads, work, tell)
    try:
        for beats in count(1):  # There is no total: what speech will cost is unknown until heard.
            await asyncio.wait([future], timeout=BEAT)
            if future.done():
                break
            await context.report_progress(beats, message=one_line(doing))
        return future.result()
    finally:
        is_over = True
        future.cancel()
