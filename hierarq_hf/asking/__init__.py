"""Asking about one video: answers, conversations, chapters, and how they are shown."""
