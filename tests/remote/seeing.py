"""Replies for a stand-in that sees the scripted world."""

import base64
import io

import numpy as np
from PIL import Image

from .. import scripted
from .stand_in import error


def things_in(request):
    files = (io.BytesIO(base64.b64decode(url.partition(",")[2])) for url in request.pictures)
    return [scripted.thing_in(np.asarray(Image.open(file))) for file in files]


def looking(request):
    """Says whether a picture has what it is asked about, or else what the first picture has."""
    thing = things_in(request)[0]
    if request.text.endswith("Answer yes or no."):
        return "Yes" if thing in request.text else "No"
    return f"A {thing}."


def with_room_for(pictures):
    too_long = error(400, "This exceeds the model's maximum context length.")
    return lambda request: too_long if len(request.pictures) > pictures else "It fits."
