"""Timed lines of text, from subtitles or Whisper, and how times and text are written."""
