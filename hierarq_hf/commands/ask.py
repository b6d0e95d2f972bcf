import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..asking.display import answer_record, json_line, marked, times_text
from ..asking.many_questions import Reading, Trace
from ..questions.tidying import check_characters
from ..shared.answers import check_answers
from ..shared.evidence import words_of
from ..text.escaping import one_line
from ..video.tracks import sound_seconds
from . import ask_evidence, ask_table
from .shared_steps import Footage, prompts_for, say


def run(args: argparse.Namespace) -> None:
    _check_options(args.options)
    if args.evidence and (args.table or not (args.output or args.videos)):
        ask_evidence.run(args)
    elif args.table:
        ask_table.run(args)
    elif args.output or args.videos:
        raise ValueError("--output and --videos go with --table.")
    else:
        _ask_about_footage(args)


def _check_options(options: list[str]) -> None:
    if not all(map(str.strip, options)):
        raise ValueError("An option is empty.")
    if len(set(options)) == 1:
        raise ValueError("--options needs at least two answers to choose from.")
    for option in options:
        check_characters(option)


def _ask_about_footage(args: argparse.Namespace) -> None:
    footage = Footage(args)
    processor = footage.processor
    prompts = prompts_for(processor, args.questions)
    questions = args.questions or list(prompts)
    asked = [prompts[question] for question in questions]
    options = [args.options or processor.labels_for(prompt) for prompt in asked]
    if args.plot:
        from ..asking.plotting import check_format, plot_answers  # Matplotlib is slow to import.

        check_format(args.plot)
        if footage.is_folder:
            raise ValueError("--plot draws one video, not a folder of them.")
        if sound_seconds(args.video) is not None:
            raise ValueError(f"--plot draws pictures, and {args.video} has only sound.")
        footage.check_outputs(args.plot)

    def answer(model: Any, video: Path, chunks: Iterator[dict[str, Any]]) -> None:
        trace = Trace()
        reading = Reading.begin(model, processor, asked).after_all(chunks, trace)
        answers = []
        for question, found in zip(questions, reading.each_answer(asked, options), strict=True):
            check_answers([found])
            answers.append(found)
            if args.json:
                row = {"video": str(video)} if footage.is_folder else {}
                print(json_line(row | {"question": question} | answer_record(found)), flush=True)
                continue
            text, evidence = marked(found), found.evidence
            line = f"{question} -> {text}" if len(questions) > 1 else text
            line = f"{video}: {line}" if footage.is_folder else line
            # Among several answers each takes one line, so that a program can tell them apart.
            is_alone = len(questions) == 1 and not footage.is_folder
            print(*map(one_line, line.split("\n") if is_alone else [line]), sep="\n", flush=True)
            # Not on standard output, which a program may take for the answer.
            if evidence and (len(trace.times) > 1 or words_of(evidence[0])):
                say(f"Evidence, best first: {times_text(evidence)}")
        if args.plot:
            plot_answers(args.plot, asked, answers, reading, trace, footage.clip(video))

    footage.each(answer)
