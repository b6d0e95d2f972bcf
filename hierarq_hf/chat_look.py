"""The look: every call of the VLM, through its own processor, chat template and `generate`."""

import inspect
import threading
from collections.abc import Callable, Sequence
from itertools import dropwhile
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .chat_pictures import Picture, pixels_of
from .chat_prompts import PICTURE, Markup, defused, encode, message
from .configuration_hierarq_chat import HierarQChatConfig

# By the VLM's model type: what keeps its processor from cutting each picture into many tiles, or
# from enlarging it. This is the only place that knows one family from another.
NO_TILES = {"do_image_splitting": False}
PICTURE_OPTIONS: dict[str, dict[str, Any]] = {
    "aya_vision": {"crop_to_patches": False},
    "idefics2": NO_TILES,
    "idefics3": NO_TILES,
    "internvl": {"crop_to_patches": False},
    "lfm2_vl": NO_TILES,
    "smolvlm": NO_TILES | {"size": {"longest_edge": 512}},
}
# Some VLMs keep state on the module from one token to the next, as Qwen's do their positions.
ONE_AT_A_TIME = threading.RLock()
FETCHED_AHEAD, MOST_HELD = 6, 48  # Pictures.
ENCODING, TOKENS = "encoding", "tokens"  # Keys of `Picture.notes`.


class Looker:
    """Shows the VLM pictures. One is made for each call of the model, and holds their pixels."""

    def __init__(self, vlm: Any, processor: Any, config: HierarQChatConfig, device: Any) -> None:
        self.vlm, self.processor, self.config, self.device = vlm, processor, config, device
        self.tokenizer, self.markup = processor.tokenizer, Markup.of(processor.apply_chat_template)
        self._pixels: dict[Picture, np.ndarray] = {}
        self._expected: list[Picture] = []

    def expect(self, pictures: Sequence[Picture]) -> None:
        """Name the pictures that may be looked at next, in order.

        They are fetched several at a time, since a file without an index is read from its start.
        """
        self._expected = list(pictures)

    def fetch(self, pictures: Sequence[Picture]) -> list[np.ndarray]:
        if missing := [x for x in pictures if x not in self._pixels]:
            coming = list(dropwhile(lambda x: x is not missing[0], self._expected))[:FETCHED_AHEAD]
            wanted = list(dict.fromkeys([*pictures, *coming]))
            new = [x for x in wanted if x not in self._pixels]
            size = None if self.config.plain else self.config.picture_size
            self._pixels |= dict(zip(new, pixels_of(new, size), strict=True))
        found = [self._pixels[x] for x in pictures]
        while len(self._pixels) > max(MOST_HELD, len(pictures)):  # The oldest go.
            del self._pixels[next(iter(self._pixels))]
        return found

    def inputs(
        self, prompt: str, pictures: Sequence[Picture], reuse: bool = True
    ) -> dict[str, Any]:
        """Return the VLM's inputs for a rendered prompt, with `pictures` in place of its video."""
        text = prompt.replace(self.markup.picture, self.markup.picture * len(pictures))
        inputs = self._process(text, pictures)
        if reuse and pictures and self._takes_encodings and "pixel_values" in inputs:
            encodings = self._encodings(prompt, pictures, inputs)
            if encodings and (joined := _joined(encodings)):
                del inputs["pixel_values"]
                inputs["mm_encoder_outputs"] = {"image": joined}
        return inputs

    def _encodings(
        self, prompt: str, pictures: Sequence[Picture], together: dict[str, Any]
    ) -> list[Any]:
        """Return each picture's own encoding, or none if the VLM takes it otherwise in company."""

        def image_tokens(inputs: dict[str, Any]) -> int:
            return int((inputs["input_ids"] == self.vlm.config.image_token_id).sum())

        new = {
            picture: together if len(pictures) == 1 else self._process(prompt, [picture])
            for picture in pictures
            if ENCODING not in picture.notes
        }
        for picture, inputs in new.items():
            picture.notes[TOKENS] = image_tokens(inputs)
        if sum(picture.notes[TOKENS] for picture in pictures) != image_tokens(together):
            return []
        for picture, inputs in new.items():
            picture.notes[ENCODING] = self._encode(inputs)
        return [picture.notes[ENCODING] for picture in pictures]

    def _process(self, text: str, pictures: Sequence[Picture]) -> dict[str, Any]:
        options = self.config.picture_options
        if options is None:
            table = {} if self.config.plain else PICTURE_OPTIONS
            options = table.get(self.config.vlm_config.model_type, {})
        images = [[np.array(x) for x in self.fetch(pictures)]] if pictures else None
        inputs = self.processor(
            text=[text], images=images, add_special_tokens=False, return_tensors="pt", **options
        )
        return dict(inputs.to(self.device).to(self.vlm.dtype))

    @property
    def _takes_encodings(self) -> bool:
        """Whether a picture can be encoded once, for all the questions that are shown it."""
        if self.config.plain or self.vlm.training or torch.is_grad_enabled():
            return False
        takes = inspect.signature(self.vlm.forward).parameters
        encodes = hasattr(self.vlm.base_model, "get_image_features")
        return (
            "mm_encoder_outputs" in takes and encodes and hasattr(self.vlm.config, "image_token_id")
        )

    def _encode(self, inputs: dict[str, Any]) -> Any:
        encode = self.vlm.base_model.get_image_features
        taken = {x: inputs[x] for x in inspect.signature(encode).parameters if x in inputs}
        output = encode(**taken, return_dict=True)
        # These are all that Transformers' VLMs read of an encoding that they are given.
        kept = {x: output[x] for x in ("pooler_output", "deepstack_features") if x in output}
        return type(output), kept

    def generate(self, prompt: str, pictures: Sequence[Picture], **options: Any) -> tuple[Any, int]:
        """Return the output of the VLM's `generate`, and how many of its tokens are the prompt."""
        settings = options["generation_config"]
        is_one_sequence = max(settings.num_beams or 1, settings.num_return_sequences or 1) == 1

        def run() -> tuple[Any, int]:
            with ONE_AT_A_TIME:
                inputs = self.inputs(prompt, pictures, reuse=is_one_sequence)
                return self.vlm.generate(**inputs, **options), inputs["input_ids"].shape[1]

        # A live stream asks again at every frame, mostly about the same pictures.
        is_repeatable = len(options) == 1 and not (
            settings.do_sample or settings.return_dict_in_generate
        )
        if pictures and is_repeatable and not self.vlm.training:
            return _noted(pictures, (prompt, settings.to_json_string()), run)
        return run()

    def forward(
        self, prompt: str, pictures: Sequence[Picture], **options: Any
    ) -> tuple[Any, Tensor]:
        """Return the VLM's output, and the ids that it is for."""
        with ONE_AT_A_TIME:
            inputs = self.inputs(prompt, pictures)
            return self.vlm(**inputs, use_cache=False, **options), inputs["input_ids"][0]

    def prompt_about_a_picture(self, words: str) -> str:
        turn = message("user", PICTURE, defused(words, self.tokenizer))
        prompt = self.processor.apply_chat_template(
            [turn], add_generation_prompt=True, enable_thinking=False
        )
        return self.tokenizer.decode(
            encode(self.tokenizer, prompt), clean_up_tokenization_spaces=False
        )

    def first_word_scores(
        self, prompt: str, pictures: Sequence[Picture], words: Sequence[str]
    ) -> Tensor:
        """Return the log-probability that the answer begins with each word."""
        scores = self.forward(prompt, pictures)[0].logits[0, -1].float().log_softmax(0).cpu()
        firsts = []
        for word in words:
            spellings = self.tokenizer([word, f" {word}"], add_special_tokens=False)["input_ids"]
            # Some tokenizers make the space a token of its own.
            ids = {next(x for x in row if self.tokenizer.decode([x]).strip()) for row in spellings}
            firsts.append(scores[sorted(ids)].logsumexp(0))
        return torch.stack(firsts)

    def yes_over_no(self, picture: Picture, question: str) -> float:
        """Return logit(yes) - logit(no) for a question about one picture."""

        def run() -> float:
            prompt = self.prompt_about_a_picture(f"{question} Answer yes or no.")
            yes, no = self.first_word_scores(prompt, [picture], ["Yes", "No"]).tolist()
            return yes - no

        return _noted([picture], question, run)

    def say(self, pictures: Sequence[Picture], request: str, most_tokens: int) -> str:
        """Return the VLM's answer to one of our own requests."""

        def run() -> str:
            greedy = {"max_new_tokens": most_tokens, "do_sample": False, "num_beams": 1}
            with ONE_AT_A_TIME:
                inputs = self.inputs(self.prompt_about_a_picture(request), pictures)
                answer = self.vlm.generate(**inputs, **greedy)[0, inputs["input_ids"].shape[1] :]
            return self.tokenizer.decode(answer, skip_special_tokens=True).strip()

        return _noted(pictures, request, run)


def _noted(pictures: Sequence[Picture], request: Any, run: Callable[[], Any]) -> Any:
    """Return what `run` does, or did when this was last asked of these pictures."""
    notes, company = pictures[0].notes, [picture.number for picture in pictures[1:]]
    if request not in notes or notes[request][0] != company:
        notes[request] = company, run()
    return notes[request][1]


def _joined(encodings: list[Any]) -> Any:
    """Return several pictures' encodings as one, or None if their layout is not the usual one."""

    def join(parts: Sequence[Any]) -> Any:
        return (
            torch.cat(list(parts))
            if isinstance(parts[0], Tensor)
            else [x for part in parts for x in part]
        )

    kind, first = encodings[0]
    fields = {"pooler_output": join([x["pooler_output"] for _, x in encodings])}
    if layers := first.get("deepstack_features"):
        if not isinstance(layers[0][0], Tensor):
            return None
        by_layer = zip(*(x["deepstack_features"] for _, x in encodings), strict=True)
        fields["deepstack_features"] = [join(layer) for layer in by_layer]
    return kind(**fields)
