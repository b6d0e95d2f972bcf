"""`make gpu-check`: whether the package is right, trains and is fast on this machine's GPU."""

import os

# Before the Hub's client reads it. Every model here is random, so nothing is downloaded.
os.environ["HF_HUB_OFFLINE"] = "1"
