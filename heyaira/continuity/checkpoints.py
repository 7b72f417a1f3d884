"""What a successor needs from a thread, as quotations chosen without a model."""

from collections.abc import Sequence

from heyaira.continuity.records import Message, Quote, Summary
from heyaira.continuity.supplied_summary import empty_summary, parse_summary

__all__ = ["parse_summary", "summarize"]


def summarize(messages: Sequence[Message]) -> Summary:
    summary = empty_summary()
    prompts = [message for message in messages if message["role"] == "user"]
    summary["goals"] = [_quote(m) for m in prompts[-1:] + prompts[:-1][:1]]
    summary["progress"] = [_quote(m) for m in messages[-1:] if m["role"] == "assistant"]
    return summary


def _quote(message: Message) -> Quote:
    text = message["text"][:1000]
    return {"text": text, "by": message["role"], "at": message["at"], "sources": [message["id"]]}
