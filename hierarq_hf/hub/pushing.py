"""Saving and pushing a config, a model or a processor, with its code, subfolders and card."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from huggingface_hub import CommitOperationAdd, HfApi, ModelCard
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError

from .code_export import IS_INSTALLED, export_code
from .model_cards import BLANK_FORM, make_card

CARD = "README.md"
# Arguments of `save_pretrained` that are about its push.
PUSH_OPTIONS = "commit_message", "commit_description", "private", "token", "revision", "create_pr"


class HubMixin:
    """Put it before Transformers' class among the bases of a config, a model or a processor.

    Transformers' own upload goes only one folder deep, and names a file in the repository with the
    system's separator. From Windows that makes one file called "qformer_tokenizer\\tokenizer.json".
    It also gives a model a blank card, which would not say whose licence the weights are under.
    """

    # Saved with it, with all that they import. A model names none, since it saves its config.
    carried_modules: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def register_for_auto_class(cls, *args: Any, **kwargs: Any) -> None:
        """Our installed classes always carry their code, which Transformers could not copy."""
        if not (IS_INSTALLED and cls.__module__.startswith("hierarq_hf.")):
            super().register_for_auto_class(*args, **kwargs)  # type: ignore[misc]

    def push_to_hub(
        self,
        repo_id: str,
        *,
        max_shard_size: int | str | None = "50GB",
        tags: str | Sequence[str] | None = None,
        **options: Any,
    ) -> Any:
        """Upload it. The arguments are those of Transformers' own `push_to_hub`."""
        with tempfile.TemporaryDirectory() as folder:
            saving = {"max_shard_size": max_shard_size}
            return self._save_and_push(Path(folder), saving, repo_id, tags, **options)[1]

    def save_pretrained(self, save_directory: str | os.PathLike, *args: Any, **kwargs: Any) -> Any:
        is_main_process = args[0] if args else kwargs.get("is_main_process", True)
        if not (kwargs.pop("push_to_hub", False) and is_main_process):
            saved = super().save_pretrained(save_directory, *args, **kwargs)  # type: ignore[misc]
            if IS_INSTALLED:
                export_code(self.carried_modules, save_directory)
            return saved
        folder = Path(save_directory)
        repo_id = kwargs.pop("repo_id", None) or folder.resolve().name
        options = {name: kwargs.pop(name) for name in PUSH_OPTIONS if name in kwargs}
        return self._save_and_push(folder, kwargs, repo_id, None, **options)[0]

    def _save_and_push(
        self,
        folder: Path,
        saving: dict[str, Any],
        repo_id: str,
        tags: str | Sequence[str] | None,
        *,
        commit_message: str | None = None,
        commit_description: str | None = None,
        private: bool | None = None,
        token: bool | str | None = None,
        revision: str | None = None,
        create_pr: bool = False,
    ) -> tuple[Any, Any]:
        """Return what saving does, and the commit of what it wrote: not what else is there."""
        api = HfApi(token=token)
        repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
        before = _times_written(folder)
        saved = self.save_pretrained(folder, **saving)
        operations = [
            CommitOperationAdd(name, folder / name)
            for name, written in _times_written(folder).items()
            if written != before.get(name)
        ]
        if card := self._card_for(repo_id, [tags] if isinstance(tags, str) else tags or [], token):
            operations.append(CommitOperationAdd(CARD, str(card).encode()))
        _create_branch(api, repo_id, revision, create_pr)
        commit = api.create_commit(
            repo_id,
            operations,
            commit_message=commit_message or f"Upload {type(self).__name__}",
            commit_description=commit_description,
            create_pr=create_pr,
            revision=revision,
        )
        return saved, commit

    def _card_for(self, repo_id: str, tags: Sequence[str], token: Any) -> ModelCard | None:
        """Return the repository's card with `tags`. A model writes its own in place of a blank."""
        try:
            card = ModelCard.load(repo_id, token=token)
        except EntryNotFoundError:
            card = None
        known = (card and card.data.get("tags")) or []
        tags = list(dict.fromkeys([*known, *tags, *(getattr(self, "model_tags", None) or [])]))
        config = getattr(self, "config", None)  # A processor has none.
        if config is not None and (card is None or BLANK_FORM in card.text):
            return make_card(config, tags)
        if tags == known:
            return None
        card = card or ModelCard(f"---\nlibrary_name: transformers\n---\n{BLANK_FORM}\n")
        card.data["tags"] = tags
        return card


def _times_written(folder: Path) -> dict[str, int]:
    """Return when each file was written, by its path in a repository."""
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.stat().st_mtime_ns for path in files}


def _create_branch(api: HfApi, repo_id: str, revision: str | None, create_pr: bool) -> None:
    if revision is None or revision.startswith("refs/pr"):
        return
    try:
        api.create_branch(repo_id, branch=revision, exist_ok=True)
    except HfHubHTTPError as error:
        # Who may only open a pull request can't make branches, but it may exist already.
        if not (create_pr and error.response.status_code == 403):
            raise
