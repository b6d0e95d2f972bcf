"""HierarQ as a model of lmms-eval, which finds it through the entry point `lmms_eval.models`.

This stands outside `hierarq_hf`, since lmms-eval imports it at every start, for whatever model, and
since a wrong install, in which the package does not import, must still get a message that helps.
"""

from collections.abc import Iterator, Sequence
from importlib import metadata
from importlib.util import find_spec
from typing import Any

from lmms_eval.api.model import lmms
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet


def manifest() -> Any:
    # Not at the top: importing `lmms_eval.models` calls this function, which must exist by then.
    from lmms_eval.models.registry_v2 import ModelManifest

    return ModelManifest(
        model_id="hierarq",
        simple_class_path="hierarq_lmms_eval.HierarQ",
        aliases=("hierarq-chat", "hierarq_chat"),  # The default of `pretrained`.
    )


class HierarQ(lmms):
    """Takes `--model_args` as the arguments of `Responder.load`."""

    def __init__(
        self,
        pretrained: str = "hierarq-chat",
        device: str | None = None,
        batch_size: Any = None,  # A batch is always all the questions about one video.
        max_batch_size: Any = None,
        **options: Any,
    ) -> None:
        super().__init__()
        _check_install()
        from hierarq_hf.data.lmms_eval_requests import Responder
        from hierarq_hf.runtime.devices import join_processes

        world = join_processes(device)
        self.device = world.device
        place = str(world.device) if world.num_processes > 1 else device
        self.responder = Responder.load(pretrained, place, **options)

    def generate_until(self, requests: Sequence[Any]) -> list[str]:
        from hierarq_hf.data.lmms_eval_requests import Request

        def unpacked() -> Iterator[Request]:
            for request in requests:
                prompt, generation, visuals_of, number, task, split = request.args
                yield Request(prompt, visuals_of(self.task_dict[task][split][number]), generation)

        return self.responder.answers(unpacked(), len(requests), quiet=self.rank != 0)

    def loglikelihood(self, requests: Sequence[Any]) -> list[tuple[float, bool]]:
        # lmms-eval 0.7.3 turns any model's likelihoods into strings, and then can't score them.
        raise NotImplementedError("HierarQ's lmms-eval model takes only generate_until tasks.")

    def generate_until_multi_round(self, requests: Sequence[Any]) -> list[str]:
        raise NotImplementedError("HierarQ's lmms-eval model takes no task of several rounds.")

    def clean(self) -> None:
        """The harness frees the model before it scores, since a judge may need the memory."""
        del self.responder
        super().clean()


def _check_install() -> None:
    """Name the two packages that pip may leave in a release that can't be used here."""
    # Installing lmms-eval last puts back an old PyAV.
    ours = map(Requirement, metadata.requires("hierarq_hf") or [])
    av = next(need for need in ours if need.name == "av")
    if (installed := metadata.version("av")) not in av.specifier:
        raise ImportError(f'av {installed} does not suit hierarq_hf. Run: pip install "{av}"')
    if metadata.version("lmms_eval") in SpecifierSet("<=0.7.3") and not find_spec("filelock._api"):
        raise ImportError('This lmms-eval needs an older filelock. Run: pip install "filelock<4"')
