"""Cameras and streams: questions and alerts about video that is still coming in."""
