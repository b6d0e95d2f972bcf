"""A checkpoint on disk and on the Hub: finding its files, its code, its card, and pushing it."""
