"""Sending a finished run to the Hub, which shows it to nobody unless the user said so."""

import argparse

from huggingface_hub import HfApi

from .checkpoints import Run

# Weights that an earlier push sharded otherwise would be loaded in place of the new ones.
WEIGHT_FILES = [
    "model.safetensors",
    "model.safetensors.index.json",
    "model-?????-of-?????.safetensors",
]


def create_repository(args: argparse.Namespace) -> str:
    name = args.push_to_hub or args.output.resolve().name
    repository = HfApi().create_repo(name, private=not args.public, exist_ok=True).repo_id
    _check_visibility(repository, args.public)
    return repository


def _check_visibility(repository: str, may_be_public: bool) -> None:
    if not may_be_public and not HfApi().model_info(repository).private:
        raise ValueError(
            f"The repository {repository} is public. Add --public to publish the model there, or "
            "give --push-to-hub another name."
        )


def push(args: argparse.Namespace, run: Run, repository: str) -> None:
    _check_visibility(repository, args.public)  # It may have changed during the training.
    HfApi().upload_folder(
        repo_id=repository,
        folder_path=run.folder.path,
        allow_patterns=run.record.get("files"),  # Not what the user keeps beside them.
        ignore_patterns=["logs/*", "training/*"],  # Up to 0.2.0, runs did not list their files.
        delete_patterns=WEIGHT_FILES,
    )
    print(f"Pushed to {repository}.")
