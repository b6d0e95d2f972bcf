"""The model card that travels with a checkpoint: one form, which each model family fills in."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import ModelCard, ModelCardData

BLANK_FORM = "This model card has been automatically generated."
FORM = """
# {title}

{summary}

## Use

The code is in this repository. It needs Python 3.14, and:

```bash
pip install {packages}
```

```python
{example}
```

## Limits

{limits}

## Licence

{terms} The code is under the MIT licence.
"""
# What a checkpoint's own code needs, with the versions of setup.py.
PACKAGES = (
    "av>=19.2,<20",
    "huggingface_hub>=2.4,<3",
    "numpy>=2.0,<3",
    "pillow>=10.1,<14",
    "safetensors>=0.8,<1",
    "snowballstemmer>=3.0,<4",
    "textblob>=0.19,<1",
    "torch>=2.11,<3",
    "transformers>=5.27,<6",
)


@dataclass(frozen=True)
class Licence:
    terms: str  # What it means for a user.
    id: str = "other"  # The Hub's name for it.
    name: str | None = None  # For one that the Hub has no name for,
    link: str | None = None  # and where it is stated.


@dataclass(frozen=True)
class Description:
    """What a card says of one checkpoint."""

    title: str
    sources: Sequence[str]  # Hub ids, or the names of local folders.
    summary: str
    packages: Sequence[str]
    example: str
    limits: str
    licence: Licence


PAPER_SUMMARY = """\
Answers questions about video of any length. It reads frame by frame into small memories, so length
costs no context. This is an independent implementation of
[HierarQ](https://arxiv.org/abs/2503.08585) (Azad, Vineet and Rawat, CVPR 2025).

These are **not the paper's trained weights**, which were not released, and the paper's scores do
not apply."""
PAPER_CONVERTED = """\
Conversion gives a starting point: on one frame it equals its source, and its modulators and
hierarchy do nothing until they are fine-tuned."""
PAPER_JOINED = """\
Its modulators, Q-Formers and projection are new. Until they are trained, it says so in place of an
answer."""
PAPER_EXAMPLE = """\
from transformers import AutoModel, AutoProcessor

name = "..."  # This repository's id, or its folder.
model = AutoModel.from_pretrained(name, trust_remote_code=True)
processor = AutoProcessor.from_pretrained(name, trust_remote_code=True)
inputs = processor(videos="clip.mp4", text="What is being cooked?", return_tensors="pt")
print(processor.batch_decode(model.generate(**inputs), skip_special_tokens=True))"""
PAPER_LIMITS = """\
It takes English, hears no sound, and answers even when the video doesn't show the answer. It
inherits the biases of its source. Don't base decisions about people on it."""

BLIP_TERMS = """\
BLIP-VQA's weights are under the BSD 3-Clause licence; their card adds that they were released for
research."""
INSTRUCTBLIP_TERMS = """\
InstructBLIP's weights are licensed for **research use only**, whichever language model they have,
and were trained on non-commercial data (CC BY-NC 4.0). With Vicuna, the licences of LLaMA and
Vicuna apply too."""
INSTRUCTBLIP_PAGE = "https://github.com/salesforce/LAVIS/tree/main/projects/instructblip"
FURTHER_TERMS = "If the source was trained further, its own terms apply too."
BERT_TERMS = "BERT's weights are under Apache 2.0."


def _licence_of_parts(licences: dict[str, str | None]) -> Licence:
    """Name each part's licence. The whole has one only if they all share it."""
    terms = [
        f"The card of {name} gives its licence as `{licence}`."
        if licence
        else f"{name}'s own licence applies to its weights."
        for name, licence in licences.items()
    ]
    first, *others = set(licences.values())
    return Licence(" ".join(terms), "other" if others or first is None else first)


def _paper_licence(config: Any) -> Licence:
    if config.parts:
        return _licence_of_parts(config.parts)
    if not config.source:
        return Licence("It was not converted from a pretrained model.")
    # A folder may have any name, so the source is known by its build: only BLIP has no queries.
    if config.num_query_tokens:
        terms = f"{INSTRUCTBLIP_TERMS} {FURTHER_TERMS} {BERT_TERMS}"
        return Licence(terms, name="research-only", link=INSTRUCTBLIP_PAGE)
    terms = f"{BLIP_TERMS} {FURTHER_TERMS} {BERT_TERMS}"
    is_anothers = "/" in config.source and not config.source.lower().startswith("salesforce/")
    return Licence(terms) if is_anothers else Licence(terms, "bsd-3-clause")


def _describe_paper_model(config: Any, is_fine_tuned: bool) -> Description:
    sources = list(config.parts or [config.source or "random weights"])
    as_converted = PAPER_JOINED if config.parts else PAPER_CONVERTED
    return Description(
        title=f"HierarQ, from {' and '.join(sources[:2])}",
        sources=sources,
        summary=PAPER_SUMMARY if is_fine_tuned else f"{PAPER_SUMMARY}\n\n{as_converted}",
        packages=PACKAGES,
        example=PAPER_EXAMPLE,
        limits=PAPER_LIMITS,
        licence=_paper_licence(config),
    )


CHAT_SUMMARY = """\
Answers questions about video of any length, in sentences. {glancer} glances at every frame, a small
memory keeps the frames that fit the question, and {vlm} looks at only those.

The memory follows [HierarQ](https://arxiv.org/abs/2503.08585) (Azad, Vineet and Rawat, CVPR 2025),
but this is an extension, **not the paper's model**, and the paper's scores do not apply."""
CHAT_EXAMPLE = """\
from transformers import AutoModel, AutoProcessor

name = "..."  # This repository's id, or its folder.
model = AutoModel.from_pretrained(name, trust_remote_code=True)
processor = AutoProcessor.from_pretrained(name, trust_remote_code=True)
inputs = processor(videos="clip.mp4", text="What is being cooked?", return_tensors="pt")
ids = model.generate(**inputs)[:, inputs["input_ids"].shape[1] :]
print(processor.batch_decode(ids, skip_special_tokens=True))"""
CHAT_LIMITS = """\
It sees a few still pictures for each answer, and of the sound it takes in only speech. It can be
wrong, also about what is not there. It inherits its sources' biases. Don't base decisions about
people on it."""
CHAT_PACKAGES = (
    *(x for x in PACKAGES if "textblob" not in x),
    "chardet>=7.8,<8",
    "jinja2>=3.1,<4",
    "langcodes>=3.5,<4",
    "num2words>=0.5.13,<1",
    "onnxruntime>=1.32,<2",
    "pysubs2>=1.8,<2",
    "rapidocr>=3.10,<4",
    "silero-vad>=6.3,<7",
    "torchvision>=0.26,<1",
)


def _describe_chat_model(config: Any, is_fine_tuned: bool) -> Description:
    vlm, glancer = config.source or "a random VLM", config.glance_source or "a random SigLIP"
    licences = {vlm: config.source_licence, glancer: config.glance_licence}
    summary = CHAT_SUMMARY.format(vlm=vlm, glancer=glancer)
    return Description(
        title=f"HierarQ chat, from {vlm}",
        sources=[vlm, glancer],
        summary=summary if is_fine_tuned else f"{summary} The weights of both are unchanged.",
        packages=CHAT_PACKAGES,
        example=CHAT_EXAMPLE,
        limits=CHAT_LIMITS,
        licence=_licence_of_parts(licences),
    )


# By a config's `model_type`.
DESCRIBERS: dict[str, Callable[[Any, bool], Description]] = {
    "hierarq": _describe_paper_model,
    "hierarq_chat": _describe_chat_model,
}


def make_card(config: Any, tags: Sequence[str] = (), training: str = "") -> ModelCard:
    """Return a checkpoint's card. `training` says how it was fine-tuned, if it was."""
    about = DESCRIBERS[config.model_type](config, bool(training))
    on_the_hub = [source for source in about.sources if "/" in source]
    data = ModelCardData(
        library_name="transformers",
        pipeline_tag="video-text-to-text",
        language="en",
        license=about.licence.id,
        license_name=about.licence.name,
        license_link=about.licence.link,
        base_model=on_the_hub[0] if len(on_the_hub) == 1 else on_the_hub or None,
        tags=sorted({"hierarq", "video-question-answering", *tags}),
    )
    text = FORM.format(
        title=about.title,
        summary=f"{about.summary}\n\n## Fine-tuning\n\n{training}" if training else about.summary,
        packages=" ".join(f'"{package}"' for package in about.packages),
        example=about.example,
        limits=about.limits,
        terms=about.licence.terms,
    )
    return ModelCard(f"---\n{data.to_yaml()}\n---\n{text}")


def write_card(config: Any, folder: str | os.PathLike) -> None:
    """Write README.md, unless the folder has one that says more than Transformers' blank form."""
    path = Path(folder, "README.md")
    if not path.exists() or BLANK_FORM.encode() in path.read_bytes():
        tags = ModelCard.load(path).data.tags if path.exists() else None
        make_card(config, tags or ()).save(path)
