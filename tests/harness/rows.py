"""Made-up rows of both harnesses' transcripts, in the shapes that the real programs write."""

import json
from uuid import uuid4

from heyaira.harness.lifecycle import import_transcript
from heyaira.journal.access import use
from heyaira.journal.history import last_run, thread_records

AT = "2027-01-02T10:00:00.000Z"
FOLDER = "/src/shop"
PATCH = "*** Begin Patch\n*** Update File: menu.py\n@@\n-old line\n+new line\n*** End Patch"
FAILING = "FAILED tests/test_menu.py::test_price - assert 1 == 2\n1 failed, 3 passed in 0.1s"
REFUSAL = "The user doesn't want to proceed with this tool use. The tool use was rejected."


def encoded(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def records_of(journal, session):
    run = last_run(journal, session)
    return use(journal, lambda db: thread_records(db, run))


def imported(journal, path, rows):
    path.write_bytes(encoded(rows))
    return records_of(journal, import_transcript(journal, path)["session"])


def own_words(records):
    said = [record for record in records if record.get("role") == "user"]
    return [(m["text"], m["replies_to"]) if "replies_to" in m else m["text"] for m in said]


def outcomes(records):
    return [(r["action"], r["result"], r["subject"]) for r in records if r["kind"] == "step"]


class Claude:
    @staticmethod
    def row(kind, **more):
        ids = {"sessionId": "thread-a", "uuid": str(uuid4())}
        return {"type": kind, "timestamp": AT, "cwd": FOLDER, **ids, **more}

    @classmethod
    def prompt(cls, content, **more):
        return cls.row("user", **{"message": {"content": content}, "promptId": str(uuid4())} | more)

    @classmethod
    def say(cls, text, **more):
        return cls.row("assistant", message={"content": [{"type": "text", "text": text}]}, **more)

    @classmethod
    def call(cls, name, tool, **given):
        use = {"type": "tool_use", "id": name, "name": tool, "input": given}
        return cls.row("assistant", message={"content": [use]})

    @classmethod
    def result(cls, name, text="", details=None, is_error=False, **more):
        block = {"type": "tool_result", "tool_use_id": name, "content": text, "is_error": is_error}
        return cls.row("user", message={"content": [block]}, toolUseResult=details, **more)

    @classmethod
    def error(cls, name, text, **more):
        return cls.result(name, text, is_error=True, **more)

    @staticmethod
    def queue(operation, **more):
        row = {"type": "queue-operation", "sessionId": "thread-a", "timestamp": AT}
        return row | {"operation": operation, **more}

    @classmethod
    def queued(cls, prompt, **more):
        return cls.row("attachment", attachment={"type": "queued_command", "prompt": prompt} | more)


class Codex:
    @staticmethod
    def row(kind, /, **payload):
        return {"timestamp": AT, "type": kind, "payload": payload}

    @classmethod
    def opening(cls, **more):
        return cls.row("session_meta", id="thread-a", cwd=FOLDER, **more)

    @classmethod
    def event(cls, kind, **payload):
        return cls.row("event_msg", type=kind, **payload)

    @classmethod
    def item(cls, kind, **item):
        return cls.event("item_completed", item={"type": kind, **item})

    @classmethod
    def turn(cls, text):
        started = cls.event("task_started", turn_id=str(uuid4()))
        return [started, cls.item("UserMessage", content=[{"type": "text", "text": text}])]

    @classmethod
    def say(cls, text):
        return cls.event("agent_message", message=text, phase="commentary")

    @classmethod
    def call(cls, name, tool, **given):
        call = {"call_id": name, "name": tool, "arguments": json.dumps(given)}
        return cls.row("response_item", type="function_call", **call)

    @classmethod
    def custom(cls, name, tool, text):
        return cls.row(
            "response_item", type="custom_tool_call", call_id=name, name=tool, input=text
        )

    @classmethod
    def output(cls, name, text):
        return cls.row("response_item", type="function_call_output", call_id=name, output=text)

    @classmethod
    def ran(cls, name, command, output="", **end):
        end = {"command": ["/bin/bash", "-lc", command], "aggregated_output": output, **end}
        return cls.item("CommandExecution", id=name, cwd=f"file://{FOLDER}", **end)
