"""Running a call in a thread, while its client hears how it goes and may cancel it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor
from itertools import count

from mcp.server.mcpserver import Context

from ..text.progress import Progress, heard_by

BEAT = 1.0  # Seconds between notes of progress. They keep a client from timing out.


async def run_in[Result](threads: Executor, work: Callable[[], Result], context: Context) -> Result:
    latest, is_over = Progress("Waiting"), False

    def hear(progress: Progress) -> None:
        nonlocal latest
        latest = progress
        if is_over:
            raise CancelledError

    future = asyncio.get_running_loop().run_in_executor(threads, heard_by(hear)(work))
    try:
        for beats in count(1):  # There is no total: what speech will cost is unknown until heard.
            await asyncio.wait([future], timeout=BEAT)
            if future.done():
                break
            await context.report_progress(beats, message=latest.text)
        return future.result()
    finally:
        is_over = True
        future.cancel()
