"""Derive, without a GPU, the memory that the 7B Breakfast recipe needs on each one.

The real forward and backward passes run on tensors that have shapes but no data, and the bytes
alive are counted. A GPU's own context, its kernels' scratch space and fragmentation are not.
"""

import weakref
from dataclasses import replace
from typing import Any

import torch
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from hierarq_hf import HierarQModel
from hierarq_hf.data.recipes import load_recipe
from hierarq_hf.qformer.inputs import PROMPT_INPUTS
from hierarq_hf.training.trainable_model import add_adapter

from ..gpu_check.full_size import ANSWER_TOKENS, PROMPT_TOKENS, config_7b


class PeakBytes(TorchDispatchMode):
    """Counts the tensors that operations make, for as long as each is alive."""

    def __init__(self, existing: list[torch.Tensor]) -> None:
        super().__init__()
        self.alive = {id(tensor.untyped_storage()): 0 for tensor in existing}
        self.peak = 0

    def __torch_dispatch__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **kwargs or {})
        for tensor in tree_leaves(result):
            if (
                torch.is_tensor(tensor)
                and id(storage := tensor.untyped_storage()) not in self.alive
            ):
                self.alive[id(storage)] = storage.nbytes()
                weakref.finalize(storage, self.alive.pop, id(storage))
                self.peak = max(self.peak, sum(self.alive.values()))
        return result


def main() -> None:
    recipe = load_recipe("breakfast")
    # Attention dropout is off because a CPU's kernel for it keeps the scores, and a GPU's doesn't.
    config = config_7b()
    config.qformer_config.attention_probs_dropout_prob = 0.0
    with torch.device("meta"):
        model = HierarQModel(config).bfloat16()
        model.activation_checkpointing_enable()
        add_adapter(model, recipe.lora_rank).train()
    rows, frames = recipe.micro_batch_size, recipe.num_frames
    # A trained part shares its memory with peft's original of it.
    weights = [x for name, x in model.named_parameters() if ".original_module." not in name]
    trained = sum(x.nbytes for x in weights if x.requires_grad)
    with FakeTensorMode(allow_non_fake_inputs=True):
        for module in model.modules():
            for table in module._parameters, module._buffers:
                for name, old in table.items():
                    if old is not None:
                        table[name] = torch.empty(old.shape, dtype=old.dtype).requires_grad_(
                            old.requires_grad
                        )
        prompt = dict.fromkeys(PROMPT_INPUTS, torch.ones(rows, PROMPT_TOKENS, dtype=torch.long))
        for tensor in model.parameters():  # As in every micro-batch but the first.
            tensor.grad = torch.zeros_like(tensor) if tensor.requires_grad else None
        grads = [x.grad for x in model.parameters() if x.grad is not None]
        with PeakBytes([*model.parameters(), *grads]) as counter:
            pixels = torch.zeros(rows, frames, 3, 224, 224, dtype=torch.uint8)
            with torch.autocast("cpu", torch.bfloat16):
                features = model.get_frame_features(pixels)
                state = model.step({"frame_features": features}, model.start(prompt))
                # The model checks its clock, and only a constant has a value here.
                state = replace(state, time_ms=torch.tensor([0]))
                video = model.language_projection(model._read(state)[0][0].values[:, 0])
                text = video.new_zeros(rows, PROMPT_TOKENS + ANSWER_TOKENS, video.shape[2])
                logits = model.language_model(
                    inputs_embeds=torch.cat([video, text], 1), use_cache=False
                ).logits
            logits.float().logsumexp(2).sum().backward()
    parts = {
        "weights": sum(x.nbytes for x in weights),
        "gradients, DDP's copy of them, and Adam's two moments": 4 * trained,
        f"activations at their peak, for {rows} videos of {frames} frames": counter.peak,
    }
    for name, size in *parts.items(), ("in all", sum(parts.values())):
        print(f"{size / 1e9:5.1f} GB  {name}")


if __name__ == "__main__":
    main()
