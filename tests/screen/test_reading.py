"""Which frames are read, and the times of their lines, with the real OCR."""

import logging
import socket

import numpy as np
import pytest
from PIL import Image

from hierarq_hf import Frame
from hierarq_hf.screen import ocr, reading
from hierarq_hf.screen.reading import IDLE_SECONDS, MOST_UNREAD, ScreenReader, lines_in
from hierarq_hf.screen.rows import MOST_SHOWINGS

from ..slides import SIZE, count_ocr, shown, slide

BULLETS = "Buy the timber", "Paint the fence", "Plant some roses"


@pytest.fixture
def stages(monkeypatch):
    return count_ocr(monkeypatch)


def test_each_bullet_has_its_own_time_from_one_reading(stages):
    built_up = [(slide("Garden plans", *BULLETS[:count]), 3) for count in range(4)]
    lines = lines_in(shown(*built_up))
    assert [x[:3] for x in lines] == [
        (0, 12, "Garden plans"),
        (3, 12, BULLETS[0]),
        (6, 12, BULLETS[1]),
        (9, 12, BULLETS[2]),
    ]
    assert [x.is_heading for x in lines] == [True, False, False, False]
    assert all(x.is_written for x in lines) and stages.count("det") == 1


def test_a_title_card_of_one_second_is_read():
    black, card = slide(colour="black"), slide("Part three")
    assert [x[:3] for x in lines_in(shown((black, 3), (card, 1), (black, 3)))] == [
        (3, 4, "Part three")
    ]


def test_a_line_that_scrolls_is_recognised_and_listed_once(stages):
    rows = "make the project", "copy two files", "remove a folder", "print everything", "log out"
    lines = lines_in(shown(*((slide("", *rows[top : top + 3]), 3) for top in range(3))))
    assert [x[:3] for x in lines] == [
        (0, 3, rows[0]),
        (0, 6, rows[1]),
        (0, 9, rows[2]),
        (3, 9, rows[3]),
        (6, 9, rows[4]),
    ]
    assert stages.count("rec") == len(rows)


def test_a_footer_is_not_repeated_with_every_slide():
    footer, away = "Acme College", (slide(colour="black"), 12)
    deck = [(slide("", bullet, footer=footer), 2) for bullet in BULLETS]
    together = [x[:3] for x in lines_in(shown(*deck)) if x.text == footer]
    assert together == [(0, 6, footer)]
    texts = [x.text for x in lines_in(shown(deck[0], away, deck[1], away, deck[2]))]
    assert texts.count(footer) == MOST_SHOWINGS < len(deck) and set(BULLETS) <= set(texts)


@pytest.mark.parametrize(("away", "times"), [(3, [(0, 7)]), (15, [(0, 2), (17, 19)])])
def test_a_line_that_is_back_after_long_shows_anew(away, times):
    card = slide("", "Mind the step"), 2
    assert [x[:2] for x in lines_in(shown(card, (slide(), away), card))] == times


def panning(seconds):
    """Sharp patches, which never stand still."""
    patches = np.random.default_rng(0).integers(0, 256, (SIZE[1] // 12, 40 * seconds, 3), np.uint8)
    scene = patches.repeat(12, 0).repeat(12, 1)
    return [Frame(time, scene[:, 5 * time :][:, : SIZE[0]]) for time in range(seconds)]


@pytest.mark.parametrize(
    ("frames", "most"),
    [(panning(60), 60 / IDLE_SECONDS + 2), (shown((panning(1)[0].image, 200)), 1)],
    ids=["moving", "still"],
)
def test_footage_without_text_needs_few_readings_and_few_frames_kept(frames, most, monkeypatch):
    readings, reader = [], ScreenReader()
    monkeypatch.setattr(reading, "text_boxes", lambda picture: readings.append(picture) or [])
    for frame in frames:
        reader.see(frame)
        assert len(reader._unread) <= MOST_UNREAD
    assert reader.lines() == [] and 1 <= len(readings) <= most


def test_a_texture_is_no_text():
    assert lines_in(panning(1)) == []


def test_the_engine_downloads_nothing_and_prints_nothing(monkeypatch, capfd, caplog):
    def refuse(*_, **__):
        pytest.fail("It tried to use the network.")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    ocr._engine.cache_clear()
    # Its logger keeps the stream that it was made with, which `capfd` may not be.
    monkeypatch.setattr(logging.getLogger("RapidOCR"), "propagate", True)
    with caplog.at_level(logging.INFO):
        assert ocr.text_boxes(Image.new("RGB", (64, 64))) == []  # It would warn of that.
        assert [x.text for x in lines_in(shown((slide("Welcome"), 1)))] == ["Welcome"]
    assert capfd.readouterr() == ("", "") and not caplog.records
