"""Reading a file's screens while its frames are decoded for their glances."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, field

from ...screen.ocr import ScreenError
from ...screen.reading import ScreenReader
from ...text.lines import Line
from ...text.progress import report_time
from ...video.frames_at_times import Frame
from ...video.reading import Clip


@dataclass
class Outcome:
    """Of reading a clip's screens. It has neither before the frames are over."""

    lines: list[Line] | None = None
    error: ScreenError | None = None


@dataclass(frozen=True)
class WatchedClip(Clip):
    """Whoever first reads all of its frames has its screens read too, at no second decoding."""

    screens: Outcome = field(default_factory=Outcome, compare=False)

    @classmethod
    def of(cls, clip: Clip) -> WatchedClip:
        return cls(clip.path, clip.sampling, clip.confined_to)

    def frames(self) -> Generator[Frame]:
        frames, outcome = super().frames(), self.screens
        if outcome.lines is None and outcome.error is None:
            reader = ScreenReader()
            try:
                for frame in frames:
                    yield frame
                    reader.see(frame)
                outcome.lines = reader.lines()
            except ScreenError as error:
                outcome.error = error.with_traceback(None)
        yield from frames  # All of them, or those after a failure, which must not stop the glances.

    def written(self) -> Iterator[Line]:
        """Yield the lines of its screens, or raise what stopped them."""
        if self.screens.lines is None and self.screens.error is None:
            for frame in self.frames():  # The glances came from a cache.
                report_time("Reading the screen", self.path, self.sampling.span, frame.time)
                if self.screens.error:
                    break
        if self.screens.error:
            raise self.screens.error
        yield from self.screens.lines or ()
