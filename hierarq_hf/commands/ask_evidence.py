"""`hierarq ask --evidence`: what a reader would get, with no reader loaded."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..asking.display import json_line
from ..asking.saving_evidence import save_evidence
from ..chat.recall.recalled import Recalled
from ..questions.lettered_options import as_lettered_choice
from ..questions.recognising import recognise
from ..text.escaping import one_line
from .saving_matches import check_new_files
from .shared_steps import Footage, load_glancer, models_read, prompts_for, say


def run(args: argparse.Namespace) -> None:
    if args.plot or args.table or args.server:
        raise ValueError("--evidence gives no answer, so it takes no --plot, --table or --server.")
    footage = Footage(args)
    prompts = prompts_for(footage.processor, args.questions)
    choice = as_lettered_choice(args.options) if args.options else ""
    check_new_files(args.evidence, Path(args.video), models_read(args), "Pictures")
    if (glancer := load_glancer(args, args.device, small_glances=True)) is None:
        raise ValueError("--evidence needs a chat model, such as hierarq-chat.")

    def save(_: Any, video: Path, chunks: Iterator[dict[str, Any]]) -> None:
        questions = args.questions or list(prompts)
        asked = [prompts[question] for question in questions]
        state = glancer.begin(list(map(recognise, asked)), [x + choice for x in asked])
        for chunk in chunks:
            state = glancer.step(chunk, state)
        for number, question in enumerate(questions):
            name = f"{video.stem[:16]} {question}" if footage.is_folder else question
            record = save_evidence(Recalled(glancer.config, state, number), args.evidence, name)
            if args.json:
                row = {"video": str(video)} if footage.is_folder else {}
                print(json_line(row | {"question": question} | record), flush=True)
            else:
                print(*map(one_line, record["prompt"].splitlines()), "", sep="\n", flush=True)

    footage.each(save, glancer)
    say(f"Each question has a folder in {args.evidence}, with its pictures and its prompt.")
