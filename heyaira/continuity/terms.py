"""The search tokenizer: the terms under which text is indexed and queries are looked up.

A word is folded (case, accents, width) and stemmed. An identifier, file name or flag gives its
words and also one term for the whole, so that an exact match outranks scattered words. Scripts
written without spaces give characters and overlapping pairs.

Changing what a text yields makes stored indexes stale until they are rebuilt.
"""

import re
import threading
import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import chain
from operator import add

import Stemmer

TERM_CHARACTERS = 32
_COMMIT_PREFIX = 7
_CACHED_CHUNKS = 50_000
_CACHED_CHUNK_CHARACTERS = 48

# Negations and words such as "before", "all" or "only" carry a rule's meaning, so they are terms.
_STOP_WORDS = frozenset(
    """a about also am an and are as at be been being but by can could did do does for from had has
    have he her him his how i if in into is it its me my of on or our she should so than that the
    their them then there these they this those to was we were what when where which who why will
    with would you your""".split()  # noqa: SIM905
)

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul (whose particles attach to the word).
_UNSPACED = (
    "\u0e01-\u0eff\u1000-\u1049\u1050-\u109f\u1780-\u17d3\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003ffff"
)
# Accents, Hebrew and Arabic vowel points, and characters that only steer rendering.
_OPTIONAL_MARKS = re.compile(
    "[\xad\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670"
    "\u200c\u200d\u2060\ufe00-\ufe0f]+"
)
# Letters that Unicode does not decompose, and typographic apostrophes and hyphens.
_PLAIN = dict(zip("øØłŁđĐıæÆœŒ’‐", [*"oOlLdDi", "ae", "AE", "oe", "OE", "'", "-"], strict=True))
_NOT_PLAIN = re.compile(f"[{''.join(_PLAIN)}]")

_CONTRACTION = re.compile(r"(?i)(?<=\w)'(?:s|d|m|ll|re|ve)\b|\b(?:can|won|\w{1,6}n)'(t)\b")
_UUID = re.compile(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_HEX = re.compile(r"[0-9a-f]{7,}")
_RECORD_ID = re.compile(r"(?i)\b([a-z]-[0-9]+)\b")
_VERSION = re.compile(r"(?i)(?:v|(?<![0-9]))([0-9]+\.[0-9]+)((?:\.[0-9]+)*)")
_HUMP = re.compile(
    r"(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[A-Za-z]{3})(?=[0-9]+$)"
)

_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()  # A stemmer keeps state between calls.


def terms(text: str) -> list[str]:
    """The terms of a text, with repeats. Stop words count only in a text that has nothing else."""
    found = list(chain.from_iterable(map(chunk_terms, text.split())))
    return found or [
        word for word in re.findall("[a-z]+", fold(text).lower()) if word in _STOP_WORDS
    ]


def query_terms(query: str) -> list[str]:
    """The distinct terms of a query, in order."""
    found = dict.fromkeys(terms(query))
    if not query.isascii():
        # A pair says more than its two characters, which would match far too much.
        runs = _unspaced_runs().findall(fold(query))
        for character in set("".join(runs)).difference(runs):
            found.pop(character, None)
    return list(found)


def fold(text: str) -> str:
    """Drop accents and variant forms. Case stays, since it marks the words of an identifier."""
    if text.isascii():
        return text
    bare = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", _NOT_PLAIN.sub(lambda match: _PLAIN[match[0]], bare))


class _ChunkTerms(dict[str, tuple[str, ...]]):
    """Terms by run of text between spaces. Text repeats itself, so most cost one lookup."""

    def __missing__(self, chunk: str) -> tuple[str, ...]:
        found = tuple(_analyse(chunk))
        if len(chunk) <= _CACHED_CHUNK_CHARACTERS:
            if len(self) >= _CACHED_CHUNKS:
                self.clear()
            self[chunk] = found
        return found


chunk_terms = _ChunkTerms().__getitem__


@cache
def _unspaced_runs() -> re.Pattern[str]:
    return re.compile(f"([{_UNSPACED}]+)")


@cache
def _token_pattern(ascii_only: bool) -> re.Pattern[str]:
    # `\w` leaves out combining marks, which are the vowels of Indic and other scripts.
    candidates = "" if ascii_only else map(chr, range(0x483, 0x2000))
    marks = "".join(c for c in candidates if unicodedata.category(c)[0] == "M")
    word = rf"\w[\w{marks}]*"
    return re.compile(
        rf"((?<![\w-])--?(?=[A-Za-z]))?({word}(?:[-.]{word})*)(\+\+|(?<=\b[A-Za-z])#)?"
    )


def _analyse(chunk: str) -> Iterator[str]:
    chunk = fold(chunk)
    pieces = [chunk] if chunk.isascii() else _unspaced_runs().split(chunk)
    for run in pieces[1::2]:
        yield from run
        yield from map(add, run, run[1:])
    for piece in pieces[::2]:
        if "'" in piece:
            piece = _CONTRACTION.sub(lambda match: "not" if match[1] else "", piece)
        for dashes, token, suffix in _token_pattern(piece.isascii()).findall(piece):
            if dashes or suffix:
                yield (dashes + token + suffix).casefold()[:TERM_CHARACTERS]
            if not (len(token) == 1 and (dashes or suffix)):
                yield from _token_terms(token)


def _token_terms(token: str) -> Iterator[str]:
    if "." in token:
        if version := _VERSION.fullmatch(token):
            yield version[1][:TERM_CHARACTERS]
            if version[2]:
                yield (version[1] + version[2])[:TERM_CHARACTERS]
            return
        yield token.casefold()[:TERM_CHARACTERS]
    for name in token.split("."):
        if _UUID.fullmatch(name):
            yield name[:_COMMIT_PREFIX].lower()
            yield name.replace("-", "").lower()
        elif _RECORD_ID.fullmatch(name):
            yield name.lower()[:TERM_CHARACTERS]
        else:
            words = []
            for part in name.replace("-", "_").split("_"):
                if _HEX.fullmatch(part.lower()):
                    yield part[:_COMMIT_PREFIX].lower()
                    if not part.isdigit() and not part.isalpha():
                        continue
                words += [word.casefold() for word in _HUMP.split(part) if word]
            yield from (_stem(word) for word in words if word not in _STOP_WORDS)
            if len(words) > 1:
                yield _stem("".join(words))


def _stem(word: str) -> str:
    with _stemmer_lock:
        stem: str = _stemmer.stemWord(word[:TERM_CHARACTERS])
    return stem
