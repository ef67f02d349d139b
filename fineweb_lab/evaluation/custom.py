"""Users' own tasks and held-out text, from JSONL files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fineweb_lab.errors import LabError
from fineweb_lab.evaluation.benchmarks import Question
from fineweb_lab.evaluation.suite import CustomTask
from fineweb_lab.files import compression_of, json_lines, open_stream

HELDOUT_CHARACTERS = 20_000
"""Of each document, so that one book among web pages cannot make up the score."""


def custom_questions(task: CustomTask, path: Path) -> list[Question]:
    questions = []
    for number, row in _rows(path):
        try:
            questions.append(_question(task, row))
        except KeyError as error:
            raise LabError(
                f"{path}, line {number}: there is no field {error}. Add it, or name the task's "
                "fields with context, choices and answer."
            ) from None
        except (ValueError, IndexError, TypeError, AttributeError) as error:
            raise LabError(f"{path}, line {number}: {error}.") from None
    return questions


def heldout_questions(path: Path) -> list[Question]:
    questions = []
    for number, row in _rows(path):
        if not isinstance(text := row.get("text"), str):
            raise LabError(f"{path}, line {number}: held-out text needs a string field 'text'.")
        if text.strip():
            questions.append(("", [text[:HELDOUT_CHARACTERS]], 0, text[:HELDOUT_CHARACTERS]))
    return questions


def _rows(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    with open_stream(path, compression_of(path.name), str(path)) as (stream, _):
        yield from json_lines(stream, str(path))


def _question(task: CustomTask, row: dict[str, Any]) -> Question:
    row = {name: value for name, value in row.items() if value is not None}
    context, answer = task.context.format_map(row), row[task.answer]
    listed = row[task.choices] if task.choices else [answer]
    if not isinstance(listed, list) or not all(str(choice).strip() for choice in listed):
        raise ValueError(f"{task.choices or task.answer!r} must hold text that is not empty")
    choices = [str(choice) for choice in listed]
    gold = _gold(answer, choices) if task.choices else 0
    # A choice continues the context as a new word, unless either already has the space.
    glue = " " if context[-1:].strip() else ""
    choices = [choice if choice[0].isspace() else glue + choice for choice in choices]
    return context, choices, gold, context + choices[gold]


def _gold(answer: object, choices: list[str]) -> int:
    if isinstance(answer, str) and answer in choices:
        return choices.index(answer)
    if isinstance(answer, str) and answer.isdecimal():
        answer = int(answer)
    if isinstance(answer, int | float) and answer in range(len(choices)):
        return int(answer)
    raise ValueError(
        f"the answer {answer!r} is out of range. Give an index from 0 to {len(choices) - 1}, "
        "or the text of the right choice"
    )
