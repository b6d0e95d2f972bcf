"""What the VLM has made of pictures, so that other questions about the same ones cost less.

It only saves work: no answer depends on what is here. An entry goes when its picture does.
"""

import threading
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from ..record.pictures import Picture

NO_PICTURE = Picture()  # It has the results of words alone, such as the title of a part of a talk.


class LookCache:
    """Keeps so many results, for each of the pictures that were used last."""

    def __init__(self, most_pictures: int, most_results: int) -> None:
        self.most_pictures, self.most_results = most_pictures, most_results
        self._results: WeakKeyDictionary[Picture, dict[Any, Any]] = WeakKeyDictionary()
        self._lock = threading.Lock()

    def result(
        self, pictures: Sequence[Picture], request: Any, weights: int, run: Callable[[], Any]
    ) -> Any:
        """Return what `run` does, or did for this request with these pictures and weights."""
        first, *others = pictures or [NO_PICTURE]
        conditions = weights, [picture.number for picture in others]
        with self._lock:
            results = self._results[first] = self._results.pop(first, {})  # It is now the newest.
            _keep_newest(self._results, self.most_pictures)
            earlier_conditions, result = results.get(request, (None, None))
        if earlier_conditions != conditions:
            result = run()
            with self._lock:
                results[request] = conditions, result
                _keep_newest(results, self.most_results)
        return result


def _keep_newest(entries: Any, most: int) -> None:
    if len(entries) > most:
        del entries[next(iter(entries))]


# An encoding may take megabytes, and an answer takes a few bytes.
ENCODINGS = LookCache(most_pictures=128, most_results=1)
ANSWERS = LookCache(most_pictures=4096, most_results=256)
