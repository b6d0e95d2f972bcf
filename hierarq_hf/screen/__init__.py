"""On-screen text: finding it in a picture, choosing which frames to read, and timing its lines."""
