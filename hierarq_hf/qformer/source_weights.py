"""Carrying a source's tensors over to a HierarQ model, with every one of them accounted for."""

import json
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers.modeling_utils import load_state_dict

from ..hub.checkpoint_files import has_file
from ..sources import QFORMER_NAMES, Source

BERT_NAMES = {r"^(bert\.)?": "prompt_encoder.", r"\.gamma$": ".weight", r"\.beta$": ".bias"}
# All that may be left over: constants that old versions saved, and BERT's pretraining heads.
DISCARDED = re.compile(r"\.(position_ids|rotary_emb\.inv_freq)$|^prompt_encoder\.(cls|pooler)\.")


class Location(NamedTuple):
    file: str
    key: str
    shape: torch.Size
    dtype: torch.dtype


def rename(name: str, rules: dict[str, str]) -> str:
    for pattern, replacement in rules.items():
        name = re.sub(pattern, replacement, name)
    return name


def list_tensors(name: str, options: dict[str, Any]) -> list[Location]:
    """Return where each tensor of a checkpoint lies. Files are downloaded, but not read whole."""
    for weights in "model.safetensors", "pytorch_model.bin":
        if has_file(name, weights, options):
            shards = {weights}
        elif index := has_file(name, f"{weights}.index.json", options):
            shards = set(json.loads(Path(index).read_bytes())["weight_map"].values())
        else:
            continue
        files = {shard: has_file(name, shard, options) for shard in sorted(shards)}
        if lost := [shard for shard, file in files.items() if file is None]:
            raise OSError(f"{name} lacks {lost[0]}. Download it again.")
        return [
            Location(file, key, tensor.shape, tensor.dtype)
            for file in filter(None, files.values())
            for key, tensor in load_state_dict(file, "meta").items()
        ]
    raise OSError(f"{name} has no weights: neither model.safetensors nor pytorch_model.bin.")


class Weights:
    """The state dict that a source gives `model`, an empty HierarQModel, to be read in parts."""

    def __init__(self, source: Source, model: Any) -> None:
        self.shapes = {name: tensor.shape for name, tensor in model.state_dict().items()}
        self.locations: dict[str, Location] = {}
        unused = []
        for location, names in self._candidates(source):
            used = [name for name in names if name in self.shapes]
            self.locations |= dict.fromkeys(used, location)
            if not used and not DISCARDED.search(names[0]):
                unused.append(location.key)
        # Transformers 5 saves a T5 1.1 that it made itself without the head, which it then ties.
        if shared := self.locations.get("language_model.shared.weight"):
            self.locations.setdefault("language_model.lm_head.weight", shared)
        self.fresh = _initialise_new_parts(model, source.family.absent)

        self._check(source, unused, model.all_tied_weights_keys)
        self.names = [name for name in self.shapes if name in self.locations or name in self.fresh]
        self.dtype = self.locations["vision_model.post_layernorm.weight"].dtype

    def _check(self, source: Source, unused: list[str], ties: dict[str, str]) -> None:
        """Refuse a source with tensors that are missing, unused or of the wrong shape."""
        present = {*self.locations, *self.fresh}
        # Tied weights are one tensor, which may be stored under any of its names.
        present |= {kept for twin, kept in ties.items() if twin in present}
        present |= {twin for twin, kept in ties.items() if kept in present}
        missing = [name for name in self.shapes if name not in present]
        misshapen = [
            f"{at.key} is {tuple(at.shape)}"
            for name, at in self.locations.items()
            if _unwrapped(at.shape) != _unwrapped(self.shapes[name])
        ]
        faults = {"missing": missing, "unused": unused, "of the wrong shape": misshapen}
        found = [
            f"{len(names)} {fault} ({', '.join(names[:3])})"
            for fault, names in faults.items()
            if names
        ]
        if found:
            raise ValueError(f"Can't convert the tensors of {source.name}: {'; '.join(found)}.")

    @staticmethod
    def _candidates(source: Source) -> list[tuple[Location, list[str]]]:
        """Return each source tensor with the names that it may have in a HierarQ model."""
        candidates = []
        for location in list_tensors(source.name, source.options):
            name = rename(location.key, source.family.names)
            names = [name]
            if name.startswith("qformer."):
                name = rename(name[len("qformer.") :], QFORMER_NAMES | source.family.qformer_names)
                names = [f"entity_qformer.{name}", f"scene_qformer.{name}"]
            candidates.append((location, names))
        for location in list_tensors(source.prompt_encoder, source.prompt_encoder_options):
            candidates.append((location, [rename(location.key, BERT_NAMES)]))
        return candidates

    def read(self, names: Collection[str]) -> dict[str, Tensor]:
        """Return those tensors. They are mapped from their files, and cost memory once used."""
        tensors = {name: self.fresh[name] for name in names if name in self.fresh}
        by_file = defaultdict(list)
        for name in names:
            if name not in tensors:
                by_file[self.locations[name].file].append(name)
        for file, file_names in by_file.items():
            contents, taken = load_state_dict(file), set()
            for name in file_names:
                tensor = contents[self.locations[name].key].reshape(self.shapes[name])
                # The two Q-Formers start alike, but must not share memory.
                tensors[name] = tensor.clone() if tensor.data_ptr() in taken else tensor
                taken.add(tensor.data_ptr())
        return tensors


def _unwrapped(shape: torch.Size) -> list[int]:
    """InstructBLIP keeps its queries in a batch of one."""
    return [size for size in shape if size != 1]


def _initialise_new_parts(model: Any, absent: tuple[str, ...]) -> dict[str, Tensor]:
    """Return the tensors that HierarQ adds: always the same, so that every conversion is equal."""
    depth = model.config.qformer_config.num_hidden_layers
    extra = [rf"_qformer\.layers\.{depth + i}\." for i in range(model.config.extra_qformer_layers)]
    is_new = re.compile("|".join([r"_modulator\.|\.hierarchy\.|\.time_encoding", *extra]))
    tensors: dict[str, Tensor] = {}
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(0)
        for name, module in model.named_modules():
            if is_new.search(name) or name in absent:
                model._init_weights(module.to_empty(device="cpu", recurse=False))
                tensors |= {k: v.data for k, v in module.named_parameters(name, recurse=False)}
                if name.endswith("token_type_embeddings"):
                    module.weight.zero_()
    return tensors
