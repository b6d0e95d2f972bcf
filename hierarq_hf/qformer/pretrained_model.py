"""The model's parts: building, loading and freezing them, and running the frozen ViT."""

import os
import re
from collections.abc import Mapping
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers import BertModel, PreTrainedModel, initialization

from ..configuration_hierarq import FORMAT_VERSION, HierarQConfig
from .language_model import build_language_model
from .layers import Gate, MultiHead
from .loading import load
from .modulator import Modulator
from .network import QFormer
from .relevance.scorer import ProbeScorer
from .vision import build_encoder, frame_tokens

BEGINS_AT_ZERO = re.compile(r"^language_projection\..*bias$|\.lora_B\.")


class HierarQPreTrainedModel(PreTrainedModel):
    """All that `HierarQModel` has besides its reading of a video and its answering."""

    config: HierarQConfig
    main_input_name = "pixel_values_videos"
    input_modalities = ["video", "image", "text"]
    supports_gradient_checkpointing = True
    accepts_loss_kwargs = False
    _no_split_modules = ["QFormer", "Modulator", "InstructBlipVisionEmbeddings"]
    # These choose the attention of the ViT, BERT and the language model. Ours is always SDPA.
    _supports_sdpa = _supports_flash_attn = _supports_flex_attn = True

    def __init__(self, config: HierarQConfig) -> None:
        super().__init__(config)
        config.validate()  # `from_pretrained(..., name=value)` sets values after the first check.
        config.format_version = FORMAT_VERSION  # Whatever it was read from, it is saved as today's.
        entity, scene = config.use_entity_stream, config.use_scene_stream
        self.vision_model = build_encoder(config.vision_config)
        self.prompt_encoder = BertModel(config.prompt_encoder_config, add_pooling_layer=False)
        self.entity_modulator = (
            Modulator(config) if entity and config.use_entity_modulator else None
        )
        self.scene_modulator = None
        if scene and config.use_scene_modulator:
            self.scene_modulator = Modulator(config, scores_frames=config.learned_relevance)
        self.entity_qformer = QFormer(config) if entity else None
        self.scene_qformer = QFormer(config, config.has_hierarchy) if scene else None
        widths = config.qformer_config.hidden_size, config.text_config.hidden_size
        self.language_projection = nn.Linear(*widths)
        self.language_model = build_language_model(config.text_config)
        self.scorer: ProbeScorer | None = None  # The frozen copy that `copy_scorer` takes.
        if config.stores_scorer:
            decoder = build_language_model(config.text_config)
            self.scorer = ProbeScorer(QFormer(config), nn.Linear(*widths), decoder)
        self.gradient_checkpointing = False
        # For `answer`, which loads the checkpoint's processor if it is given none.
        self._own_tokenizer: Any = None
        self._processor_options: dict[str, Any] = {}
        self.post_init()
        # These match anywhere in a name, so T5's "wo" would also keep our "words" out of float16.
        self._keep_in_fp32_modules: set[str] = {rf"\.{x}\." for x in self._keep_in_fp32_modules}
        self.freeze_pretrained()

    @classmethod
    def from_pretrained(
        cls, pretrained_model_name_or_path: str | os.PathLike, *args: Any, **kwargs: Any
    ) -> Any:
        """Load a HierarQ checkpoint, or convert a BLIP-VQA or InstructBLIP one while loading it.

        "hierarq-base" and "hierarq-7b" are names too. So is "hierarq-small", which joins the image
        encoder `vision=` and the causal model `language=` by new, untrained Q-Formers.

        When converting, `prompt_encoder=` names the BERT to use, and any value of `HierarQConfig`
        can be set. A model that won't be trained can do without `copy_scorer`, and take less
        memory: pass `copy_scorer=False`.
        """
        return load(cls, super().from_pretrained, pretrained_model_name_or_path, args, kwargs)

    @property
    def is_untrained(self) -> bool:
        """Whether it is from parts, and has taken no step of training, in any trainer or loop."""
        if not self.config.untrained_ids:
            return False
        # These begin at zero. Offloaded weights can't be seen, so count as moved.
        zeros = [x for name, x in self.named_parameters() if BEGINS_AT_ZERO.search(name)]
        return not any(tensor.is_meta or tensor.any() for tensor in zeros)

    def load_adapter(self, *args: Any, **kwargs: Any) -> Any:
        self.copy_scorer()
        return super().load_adapter(*args, **kwargs)

    def copy_scorer(self) -> None:
        """Take a frozen copy of what scores relevance, so that training can't change the scores."""
        if self.config.uses_relevance and self.scorer is None:
            self.scorer = self._probe_scorer().frozen_copy()
            self.config.stores_scorer = True
            ties = self.scorer.all_tied_weights_keys.items()
            self.all_tied_weights_keys |= {f"scorer.{k}": f"scorer.{v}" for k, v in ties}

    def _probe_scorer(self) -> ProbeScorer:
        """Return the frozen copy or, if none was taken, the model's own parts."""
        if self.scorer is not None:
            return self.scorer
        qformer = self.scene_qformer or self.entity_qformer
        return ProbeScorer(qformer, self.language_projection, self.language_model)

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, Gate):
            initialization.zeros_(module.weight)
        elif module is self.language_projection and self.config.decoder_cross_attends:
            initialization.eye_(module.weight)  # BLIP has no projection.

    def freeze_pretrained(self) -> None:
        """Leave trainable what the paper trains, less what can't reach the loss."""
        for module in *self._frozen_parts, self.language_model:
            module.requires_grad_(False)
        for qformer in self.entity_qformer, self.scene_qformer:
            # Only the queries leave a Q-Former, so nothing reads its last layer's text.
            if qformer is not None and qformer.layers[-1].text_feed_forward is not None:
                qformer.layers[-1].text_feed_forward.requires_grad_(False)
        for module in self.modules():
            if isinstance(module, MultiHead):  # It adds the same to every score.
                module.key.bias.requires_grad_(False)
        self.train(self.training)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self._frozen_parts:
            module.eval()
        return self

    @property
    def _frozen_parts(self) -> list[nn.Module]:
        parts = self.vision_model, self.prompt_encoder, self.scorer
        return [part for part in parts if part is not None]

    def get_input_embeddings(self) -> nn.Module:
        return self.language_model.get_input_embeddings()

    def set_input_embeddings(self, embeddings: nn.Module) -> None:
        self.language_model.set_input_embeddings(embeddings)

    def get_output_embeddings(self) -> nn.Module:
        return self.language_model.get_output_embeddings()

    def set_output_embeddings(self, embeddings: nn.Module) -> None:
        self.language_model.set_output_embeddings(embeddings)

    @property
    def _input_device(self) -> torch.device:
        """Offloaded weights are on "meta"; Accelerate's hooks then move the inputs as needed."""
        return torch.device("cpu") if self.device.type == "meta" else self.device

    @property
    def _stream_dtype(self) -> torch.dtype:
        """Training keeps the streams in float32 beside a ViT and language model that are not."""
        return next(self.language_projection.parameters()).dtype

    @torch.no_grad()
    def get_frame_features(self, pixels: Tensor, mask: Tensor | None = None) -> Tensor:
        """Run the ViT: uint8 (batch, frames, 3, H, W) to (batch, frames, tokens, width)."""
        if pixels.dtype != torch.uint8 or pixels.ndim != 5:
            raise ValueError(
                f"Frames must be uint8 of shape (batch, frames, 3, H, W), not {pixels.dtype} of "
                f"shape {tuple(pixels.shape)}. processor(videos=...) makes them."
            )
        batch, frames = pixels.shape[:2]
        pictures = pixels.to(self._input_device).flatten(0, 1)
        # Padding is not worth the ViT's time. A single video has none to speak of.
        real = slice(None) if mask is None or batch == 1 else mask.flatten().bool()
        parts = pictures[real].split(self.config.chunk_frames)
        encoded = torch.cat([self._encode(part) for part in parts])
        features = encoded.new_zeros(batch * frames, *encoded.shape[1:])
        features[real] = encoded
        return features.unflatten(0, (batch, frames))

    def _encode(self, pictures: Tensor) -> Tensor:
        mean = pictures.new_tensor(self.config.image_mean, dtype=torch.float32)[:, None, None]
        std = pictures.new_tensor(self.config.image_std, dtype=torch.float32)[:, None, None]
        return frame_tokens(
            self.vision_model, (pictures / 255 - mean) / std, self.config.patch_grid
        )

    def with_features(self, frames: Mapping[str, Any]) -> dict[str, Any]:
        """Return `processor(videos=...)` with the ViT's features in place of its pixels."""
        frames = dict(frames)
        if (pixels := frames.pop("pixel_values_videos", None)) is not None:
            frames["frame_features"] = self.get_frame_features(pixels, frames.get("frame_mask"))
        return frames
