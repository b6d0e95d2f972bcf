"""Pushing a model or processor that saves subfolders."""

import os
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, HfApi
from huggingface_hub.errors import HfHubHTTPError


class PushesSubfolders:
    """Put it before Transformers' class among a model's or a processor's bases.

    Transformers' own upload goes only one folder deep, and names a file in the repository with the
    system's separator. From Windows that makes one file called "qformer_tokenizer\\tokenizer.json".
    Both `push_to_hub` and `save_pretrained(push_to_hub=True)` come through these two methods.
    """

    def _get_files_timestamps(self, working_dir: str | os.PathLike) -> dict[str, float]:
        """Return when each file was written, by its path in a repository."""
        files = (path for path in sorted(Path(working_dir).rglob("*")) if path.is_file())
        return {path.relative_to(working_dir).as_posix(): path.stat().st_mtime for path in files}

    def _upload_modified_files(
        self,
        working_dir: str | os.PathLike,
        repo_id: str,
        files_timestamps: dict[str, float],
        commit_message: str | None = None,
        token: bool | str | None = None,
        create_pr: bool = False,
        revision: str | None = None,
        commit_description: str | None = None,
    ) -> Any:
        """Commit the files that were written since `files_timestamps` were taken."""
        operations = [
            CommitOperationAdd(path_in_repo=name, path_or_fileobj=Path(working_dir, name))
            for name, written in self._get_files_timestamps(working_dir).items()
            if written != files_timestamps.get(name)
        ]
        api = HfApi(token=token)
        if revision is not None and not revision.startswith("refs/pr"):
            try:
                api.create_branch(repo_id, branch=revision, exist_ok=True)
            except HfHubHTTPError as error:
                # Who may only open a pull request can't make branches, but it may exist already.
                if not (create_pr and error.response.status_code == 403):
                    raise
        return api.create_commit(
            repo_id,
            operations,
            commit_message=commit_message or f"Upload {type(self).__name__}",
            commit_description=commit_description,
            create_pr=create_pr,
            revision=revision,
        )
