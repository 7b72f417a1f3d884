"""Real text from the evaluation data, whose folder each benchmark takes as an argument."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from heyaira.continuity.records import Message
from heyaira.continuity.text import timestamp
from heyaira.harness.transcripts.reading import read_transcript


class Task(NamedTuple):
    title: str
    description: str


class Conversation(NamedTuple):
    messages: list[Message]
    questions: list[tuple[str, set[str]]]  # each with the ids of its evidence turns


def trackers(data: Path) -> dict[str, list[Task]]:
    files = sorted((data / "trackers").glob("*.jsonl"))
    if not files:
        raise SystemExit(f"There is no trackers/*.jsonl in {data}.")
    return {
        file.stem: [
            _task(line, f"{file.name} line {number}")
            for number, line in enumerate(file.read_bytes().splitlines(), 1)
            if line.strip()
        ]
        for file in files
    }


def transcript_messages(data: Path) -> list[Message]:
    paths = sorted((data / "transcripts").glob("*.jsonl"))
    return [message for path in paths for message in read_transcript(path).messages]


def locomo(data: Path) -> Iterator[Conversation]:
    for path in sorted((data / "locomo").glob("*.json")):
        for sample in json.loads(path.read_bytes()):
            messages = list(_turns(sample["conversation"]))
            known = {message["id"] for message in messages}
            questions = [
                (asked["question"], evidence)
                for asked in sample["qa"]
                if asked["category"] <= 4  # category 5 has no answer in the conversation
                and (evidence := known & set(re.findall(r"D\d+:\d+", " ".join(asked["evidence"]))))
            ]
            yield Conversation(messages, questions)


def _task(line: bytes, place: str) -> Task:
    with suppress(ValueError):
        if isinstance(row := json.loads(line), dict) and row.get("title"):
            return Task(row["title"], row.get("description") or "")
    raise SystemExit(f"{place} is not a JSON object with a title.")


def _turns(conversation: dict[str, Any]) -> Iterator[Message]:
    for session, turns in conversation.items():
        if not re.fullmatch(r"session_\d+", session):
            continue
        began = datetime.strptime(conversation[f"{session}_date_time"], "%I:%M %p on %d %B, %Y")
        for turn in turns:
            caption = f" [{turn['blip_caption']}]" if turn.get("blip_caption") else ""
            yield Message(
                kind="message",
                id=turn["dia_id"],
                session=session,
                agent="locomo",
                role="user" if turn["speaker"] == conversation["speaker_a"] else "assistant",
                status="complete",
                revision=1,
                text=f"{turn['speaker']}: {turn['text']}{caption}",
                at=timestamp(began.replace(tzinfo=UTC)),
            )
