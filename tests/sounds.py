"""Generated sound: a babble that passes for a voice, files with it, and models to hear it with."""

import zlib
from fractions import Fraction

import av
import numpy as np
import tokenizers
import torch
import transformers as tf

from hierarq_hf import Line
from hierarq_hf.chat.record import sentences
from hierarq_hf.text import speech, voice_detection
from hierarq_hf.text.matching import key_words, stem_of
from hierarq_hf.video.sound import RATE

from .clips import OPTIONS, write_clip
from .tiny import randomise

SAME_MEANING = {"perro": "dog", "puppi": "dog"}


def babble(seconds, seed=0):
    """A buzz whose pitch and vowel wander, four syllables a second."""
    rng = np.random.default_rng(seed)
    times, knots = np.arange(round(seconds * RATE)) / RATE, np.arange(0, seconds + 0.2, 0.12)
    pitch, *formants = (
        np.interp(times, knots, rng.uniform(low, high, len(knots)))
        for low, high in [(100, 150), (300, 800), (900, 2200), (2400, 3000)]
    )
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    buzz = sum(
        np.sin(k * phase) / k * sum(1 / (1 + ((k * pitch - x) / 70) ** 2) for x in formants)
        for k in range(1, 30)
    )
    return (0.3 * buzz * (0.55 - 0.45 * np.cos(8 * np.pi * times))).astype(np.float32)


def voices(seconds, *spans):
    samples = np.zeros(seconds * RATE, np.float32)
    for start, end in spans:
        samples[start * RATE : end * RATE] = babble(end - start, start)
    return samples


def add_sound(
    container, samples, codec="aac", layout="mono", channel=0, begins=0, is_cancelled=False
):
    stream = container.add_stream(codec, RATE, OPTIONS.get(codec), layout=layout)
    planes = np.zeros((av.AudioLayout(layout).nb_channels, len(samples)), np.float32)
    planes[channel] = samples
    if is_cancelled:
        planes[1] = -samples
    packets = []
    for first in range(0, len(samples), 1024):
        frame = av.AudioFrame.from_ndarray(planes[:, first : first + 1024].copy(), "fltp", layout)
        frame.sample_rate, frame.time_base = RATE, Fraction(1, RATE)
        frame.pts = first + begins * RATE
        packets += stream.encode(frame)
    container.mux([*packets, *stream.encode()])


def write_talk(path, samples, seconds=12, offset=0, **sound):
    def prepare(container, stream):
        add_sound(container, samples, **sound)

    ticks = range(0, 10 * seconds, 5)
    return write_clip(path, ticks, offset=offset, prepare=prepare, container_options=INTERLEAVED)


INTERLEAVED = {"max_interleave_delta": "0"}  # The sound is all handed over before the pictures.


def write_sound(path, samples, codec="aac"):
    with av.open(str(path), "w") as container:
        add_sound(container, samples, codec)
    return path


def srt(*cues):
    def stamp(seconds):
        return f"00:{int(seconds) // 60:02}:{seconds % 60:06.3f}".replace(".", ",")

    return "".join(
        f"{number}\n{stamp(start)} --> {stamp(end)}\n{text}\n\n"
        for number, (start, end, text) in enumerate(cues, 1)
    )


def script_detector(monkeypatch):
    """Any quarter of a second that is loud has a voice. The real one doubts a long babble."""

    def voices_in(samples):
        size = RATE // 4
        quarters = np.pad(samples, (0, -len(samples) % size)).reshape(-1, size)
        levels = np.abs(quarters).mean(1)
        is_loud = np.pad(levels > max(levels.max() / 10, 1e-4), 1)
        edges = size * np.flatnonzero(np.diff(is_loud))
        return edges.clip(max=len(samples)).reshape(-1, 2).tolist()

    monkeypatch.setattr(voice_detection, "voices_in", voices_in)


def script_whisper(monkeypatch, texts=()):
    """Each voice says the next text, or "Blah.". The list that is returned gets each window."""
    heard = []

    def transcribe(windows, *_):
        coming = iter(texts)
        for window in windows:
            heard.append(window)
            for first, last in window.voices:
                text = next(coming, "Blah.")
                yield Line(window.start + first, window.start + last, text, "english")

    monkeypatch.setattr(speech, "transcribe", transcribe)
    return heard


def script_matcher(monkeypatch):
    """A text's vector is the sum of its words', so that only shared words and synonyms match."""

    def embed(texts, name):
        vectors = torch.zeros(len(texts), 1024)
        for vector, text in zip(vectors, texts, strict=True):
            for word in key_words(text) or [text]:
                stem = stem_of(word)
                vector[zlib.crc32(SAME_MEANING.get(stem, stem).encode()) % 1024] = 1
        return torch.nn.functional.normalize(vectors).half()

    monkeypatch.setattr(sentences, "embed", embed)


def write_whisper(folder):
    """A random Whisper of two languages, which says letters between two time stamps."""
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    words = tf.WhisperTokenizer(vocab={x: i for i, x in enumerate(alphabet)}, merges=[])
    names = "startoftranscript en de translate transcribe startofprev notimestamps".split()  # noqa: SIM905
    words.add_special_tokens({"extra_special_tokens": [f"<|{x}|>" for x in names]})
    words.add_tokens([f"<|{0.02 * step:.2f}|>" for step in range(1501)])
    ids = {x: words.convert_tokens_to_ids(f"<|{x}|>") for x in names}
    special = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id"], words.eos_token_id)
    special["decoder_start_token_id"] = ids["startoftranscript"]
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 16}
    sizes = {f"{side}_{x}": size for side in ("encoder", "decoder") for x, size in sizes.items()}
    config = tf.WhisperConfig(vocab_size=len(words), d_model=16, **sizes, **special)
    model = randomise(tf.WhisperForConditionalGeneration(config))
    zero = ids["notimestamps"] + 1
    allowed = {*words.convert_tokens_to_ids(list("abcdef")), zero, zero + 250, words.eos_token_id}
    model.generation_config = tf.GenerationConfig(
        **special,
        max_length=12,
        is_multilingual=True,
        lang_to_id={f"<|{x}|>": ids[x] for x in ("en", "de")},
        task_to_id={x: ids[x] for x in ("translate", "transcribe")},
        no_timestamps_token_id=ids["notimestamps"],
        max_initial_timestamp_index=1,
        suppress_tokens=[x for x in range(len(words)) if x not in allowed],
        begin_suppress_tokens=[words.eos_token_id],
    )
    model.save_pretrained(folder)
    tf.WhisperProcessor(tf.WhisperFeatureExtractor(), words).save_pretrained(folder)
    return str(folder)
