"""The model card that travels with a checkpoint."""

import os
from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import ModelCard, ModelCardData

from .configuration_hierarq import HierarQConfig

# By the language model's type: the Hub's name for the licence, and what it means for a user.
LICENCES = {
    "bert": ("bsd-3-clause", "BLIP's weights are under the BSD 3-Clause licence."),
    "t5": ("mit", "InstructBLIP's weights are under the MIT licence, and Flan-T5's Apache 2.0."),
    "llama": (
        "other",
        "Vicuna derives from LLaMA, whose licence allows **non-commercial research only**.",
    ),
}
BLANK_FORM = "This model card has been automatically generated."
TEXT = """
# HierarQ, from {source}

Answers questions about video of any length. It reads frame by frame into small memories, so length
costs no context. This is an independent implementation of
[HierarQ](https://arxiv.org/abs/2503.08585) (Azad, Vineet and Rawat, CVPR 2025).

These are **not the paper's trained weights**, which were not released, and the paper's scores do
not apply.

{origin}

## Use

The code is in this repository. It needs `pip install transformers torch av pillow textblob`.

```python
from transformers import AutoModel, AutoProcessor

name = "..."  # This repository's id, or its folder.
model = AutoModel.from_pretrained(name, trust_remote_code=True)
processor = AutoProcessor.from_pretrained(name, trust_remote_code=True)
inputs = processor(videos="clip.mp4", text="What is being cooked?", return_tensors="pt")
print(processor.batch_decode(model.generate(**inputs), skip_special_tokens=True))
```

## Limits

It takes English, hears no sound, and answers even when the video doesn't show the answer. It
inherits the biases of its source. Don't base decisions about people on it.

## Licence

{licence} BERT's are under Apache 2.0, and the code under the MIT licence.
"""
CONVERTED = """Conversion gives a starting point: on one frame it equals its source, and its
modulators and hierarchy do nothing until they are fine-tuned."""


def make_card(config: HierarQConfig, tags: Sequence[str] = (), training: str = "") -> ModelCard:
    source = config.source or "random weights"
    unknown = "other", "The source's licence applies to its weights."
    licence, terms = LICENCES.get(config.text_config.model_type, unknown)
    origin = f"## Fine-tuning\n\n{training}" if training else CONVERTED
    data = ModelCardData(
        library_name="transformers",
        pipeline_tag="video-text-to-text",
        language="en",
        license=licence,
        base_model=source if "/" in source else None,
        tags=sorted({"hierarq", "video-question-answering", *tags}),
    )
    return ModelCard(
        f"---\n{data.to_yaml()}\n---\n{TEXT.format(source=source, origin=origin, licence=terms)}"
    )


def write_card(config: HierarQConfig, folder: str | os.PathLike) -> None:
    """Write README.md, unless the folder has one that says more than Transformers' blank form."""
    path = Path(folder, "README.md")
    if not path.exists() or BLANK_FORM.encode() in path.read_bytes():
        tags = ModelCard.load(path).data.tags if path.exists() else None
        make_card(config, tags or ()).save(path)
