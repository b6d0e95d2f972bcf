"""Many questions at once, finding moments, live streams and their sources, and showing results."""
