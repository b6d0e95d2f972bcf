"""Keeping our dependencies from reporting on their use. The manual's page on privacy lists them."""

import os
import sys

from huggingface_hub import constants

# A user who has set one of these has made their own choice.
SWITCHES = {
    # onnxruntime reports to Microsoft, under an id that it writes to the home folder at import.
    "ORT_DISABLE_TELEMETRY": "1",
    # The Hub's client, its Xet transfers and TRL send usage data.
    "HF_HUB_DISABLE_TELEMETRY": "1",
    # `datasets` counts each load with a request, also that of a local file.
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    # Transformers sends the name of a model without safetensors to a service that converts it.
    "DISABLE_SAFETENSORS_CONVERSION": "1",
}


def turn_off_telemetry() -> None:
    """Turn it off for this process and its children, as far as possible before any is loaded."""
    unset = SWITCHES.keys() - os.environ.keys()
    os.environ.update({name: SWITCHES[name] for name in unset})
    # These read their switch once, when they are imported, which may have happened already.
    if "HF_HUB_DISABLE_TELEMETRY" in unset:
        constants.HF_HUB_DISABLE_TELEMETRY = True
    if "HF_UPDATE_DOWNLOAD_COUNTS" in unset and "datasets" in sys.modules:
        sys.modules["datasets"].config.HF_UPDATE_DOWNLOAD_COUNTS = False
    if "ORT_DISABLE_TELEMETRY" in unset and "onnxruntime" in sys.modules:
        sys.modules["onnxruntime"].disable_telemetry_events()
