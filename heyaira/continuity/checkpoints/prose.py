"""Taking chat text apart, and shortening it for quotation."""

import re

from heyaira.continuity.text import printable, size

GAP = " … "

# Past this, a message is mostly pasted material: only its start and its end are read.
_READ_CHARACTERS = 16_000
_BARE_QUESTION = 45
_FILE_LINK = re.compile(r"\[([^\[\]\n]{1,200})\]\(/[^()\n]{0,400}\)")
_BOLD = re.compile(r"(?<![\w/*])\*\*(?=[\w`])([^*\n]{1,200})\*\*(?![\w/*])")
_FENCED = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=[^\d\s][.!?])(?<!e\.g\.)(?<!i\.e\.) +|(?<=[。！？])|\n")
_LIST_ITEM = re.compile(r"\s*([-*•|]|\d{1,2}[.)])\s")
_NUMBERED = re.compile(r"^(\d{1,2})[.)] +(.+)", re.MULTILINE)


def plain(text: str) -> str:
    """The words without what only costs tokens: bold marks, and the targets of file links."""
    if len(text) > _READ_CHARACTERS:
        text = text[: _READ_CHARACTERS // 2] + f"\n\n{GAP}\n\n" + text[-_READ_CHARACTERS // 2 :]
    return _BOLD.sub(r"\1", _FILE_LINK.sub(r"\1", printable(text))).strip()


def without_code(text: str) -> str:
    return _FENCED.sub("\n", text)


def sentences(text: str) -> list[str]:
    return [stripped for part in _SENTENCE_END.split(text) if (stripped := part.strip())]


def passages(text: str) -> list[str]:
    """Paragraphs, each with the list or the paragraph that it introduces."""
    found: list[str] = []
    for paragraph in re.split(r"\n\s*\n", text):
        if found and (_introduces(found[-1]) or _LIST_ITEM.match(paragraph)):
            found[-1] += "\n" + paragraph
        elif paragraph.strip():
            found.append(paragraph)
    return found


def _introduces(paragraph: str) -> bool:
    return paragraph.rstrip().endswith(":") or (paragraph.startswith("#") and "\n" not in paragraph)


def named_items(reply: str, answer: str) -> list[str]:
    """The first line of each item that the reply picks by number; of two lists, the later."""
    items = {item[1]: item[0] for item in _NUMBERED.finditer(answer)}
    numbers = dict.fromkeys(re.findall(r"(?<![\w.])\d{1,2}(?!\w|\.\d)", reply))
    return [items[number] for number in numbers if number in items]


def split_end(answer: str, limit: int) -> tuple[str, str]:
    """An answer, and apart from it up to `limit` bytes of its end, where it asks or offers."""
    found = passages(answer)
    # "Shall I?" needs the words before it.
    count = 2 if found and len(found[-1]) <= _BARE_QUESTION and answer.endswith(("?", "？")) else 1
    end = "\n".join(found[-count:])
    if size(end) > limit:
        return answer, clip_middle(end, limit)
    return "\n".join(found[:-count]), clip(end, limit)


def clip(text: str, limit: int) -> str:
    """At most `limit` bytes as JSON: the start, up to the end of a line, sentence or word."""
    text = "\n".join(line.rstrip() for line in text.splitlines() if line.strip())
    if size(text) <= limit:
        return text
    room = limit - size(GAP)
    text = text[:room]
    while (needed := size(text)) > room:
        text = text[: len(text) * room // needed]
    end = max(text.rfind("\n"), text.rfind(". ") + 1)
    if end < len(text) * 2 // 3:
        end = text.rfind(" ")
    return (text[:end] if end >= len(text) * 2 // 3 else text) + GAP.rstrip()


def clip_middle(text: str, limit: int) -> str:
    """Like `clip`, but with the end too, where a long text tends to have its request or offer."""
    if len(text) <= limit and size(text) <= limit:
        return clip(text, limit)
    end = text.rstrip()[-(limit // 4) :]
    while (needed := size(end)) > limit // 4:
        end = end[len(end) - len(end) * (limit // 4) // needed :]
    begins = re.search(r"\n|[.!?] ", end[: len(end) // 2]) or re.search(r"\s", end[:20])
    end = end[begins.end() if begins else 0 :]
    start = text.rstrip()[: -len(end) or None][: limit * 2]
    return (
        f"{clip(start, limit - size(end) - size(GAP)).removesuffix(GAP.rstrip())}{GAP}{end.strip()}"
    )
