"""The search tokenizer: the terms under which text is indexed and queries are looked up.

A word is folded (case, accents, width) and stemmed. An identifier, file name or flag gives its
words and also one term for the whole, so that an exact match outranks scattered words. Scripts
written without spaces give characters and overlapping pairs.

Changing what a text yields makes stored indexes stale until they are rebuilt.
"""

import re
import sys
import threading
import unicodedata
from functools import cache
from itertools import chain
from operator import add

import Stemmer

TERM_CHARACTERS = 32
_COMMIT_PREFIX = 7
_CACHE_TERMS = 150_000
_CACHED_CHUNK_CHARACTERS = 80

# Negations and words such as "before", "all" or "only" carry a rule's meaning, so they are terms.
_STOP_WORDS = frozenset(
    """a about also am an and are as at be been being but by can could did do does e.g for from had
    has have he her him his how i i.e if in into is it its me my of on or our she should so than
    that the their them then there these they this those to was we were what when where which who
    why will with would you your""".split()  # noqa: SIM905
)

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul (whose particles attach to the word).
_UNSPACED = (
    "\u0e01-\u0eff\u1000-\u1049\u1050-\u109f\u1780-\u17d3\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003ffff"
)
# Accents, Hebrew and Arabic vowel points, and characters that only steer rendering.
_OPTIONAL_MARKS = re.compile(
    "[\xad\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670"
    "\u200c\u200d\u2060\ufe00-\ufe0f]"
)
# Normalising sorts a run of combining marks in quadratic time. A space breaks up the run.
_MARK_PILE = re.compile(r"(?:[^\w\x00-\x7f]|[\uff9e\uff9f]){64}")
# Letters that Unicode does not decompose, and typographic apostrophes and hyphens.
_PLAIN = dict(zip("øØłŁđĐıæÆœŒ’‐", [*"oOlLdDi", "ae", "AE", "oe", "OE", "'", "-"], strict=True))
_NOT_PLAIN = re.compile(f"[{''.join(_PLAIN)}]")

_CONTRACTION = re.compile(r"(?i)(?<=\w)'(?:s|d|m|ll|re|ve)\b|\b[a-z]{1,6}n'(t)\b")
# Names whose parts mean nothing alone.
_INDIVISIBLE = re.compile(
    r"""(?aix)
    (?: (?<![a-z0-9]) (?: (?P<uuid> [0-9a-f]{8} (?:-[0-9a-f]{4}){3} -[0-9a-f]{12})
                        | (?P<id> [a-z]-[0-9]++) (?![a-z]|\.[0-9]) )
      | (?:\bv|(?<![0-9])) (?P<version> (?P<series> [0-9]++\.[0-9]++) (?>(?:\.[0-9]++)*) )
    ) -?"""
)
_HEX = re.compile(f"[0-9a-fA-F]{{{_COMMIT_PREFIX},}}")
_SCATTERED_DIGITS = re.compile("[0-9][A-Za-z]++[0-9]")
# refresh|Token, HTTP|Server (but not URLs), oauth|2.
_WORD_BREAK = re.compile(
    r"(?=[A-Z])(?:(?<=[a-z])|(?<=[A-Z0-9])(?=.[a-z]{2}))|(?<=[A-Za-z]{3})(?=[0-9]++(?![a-z]))"
)

_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()  # A stemmer keeps state between calls.


def terms(text: str) -> list[str]:
    """The terms of a text, with repeats. Stop words count only in a text that has nothing else."""
    found = list(chain.from_iterable(map(chunk_terms, text.split())))
    return found or [w for w in re.findall("[a-z]+", fold(text).lower()) if w in _STOP_WORDS]


def query_terms(query: str) -> list[str]:
    """The distinct terms of a query, in order."""
    found = dict.fromkeys(terms(query))
    if not query.isascii():
        # A pair says more than its two characters, which would match far too much.
        runs = _unspaced_runs().findall(fold(query))
        for character in set("".join(runs)).difference(runs):
            found.pop(character, None)
    return list(found)


def is_unspaced(term: str) -> bool:
    """Whether it is a character or a pair, of a script that is not split into words."""
    return not term.isascii() and bool(_unspaced_runs().match(term))


def fold(text: str) -> str:
    """Drop accents and variant forms. Case stays, since it marks the words of an identifier."""
    if text.isascii():
        return text
    if len(text) > 256:
        text = _MARK_PILE.sub(r"\g<0> ", text)
    bare = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", text))
    composed = unicodedata.normalize("NFC", bare)
    return _NOT_PLAIN.sub(lambda match: _PLAIN[match[0]], composed)


class _ChunkTerms(dict[str, tuple[str, ...]]):
    """Terms by run of text between spaces. Text repeats itself, so most runs cost one lookup."""

    held = 0

    def clear(self) -> None:
        super().clear()
        self.held = 0

    def __missing__(self, chunk: str) -> tuple[str, ...]:
        found = tuple(_analyse(fold(chunk)))
        if len(chunk) <= _CACHED_CHUNK_CHARACTERS:
            if self.held > _CACHE_TERMS:
                self.clear()
            self[chunk] = found
            self.held += 1 + len(found)
        return found


_chunks = _ChunkTerms()
chunk_terms, forget_chunks = _chunks.__getitem__, _chunks.clear


@cache
def _unspaced_runs() -> re.Pattern[str]:
    return re.compile(f"([{_UNSPACED}]+)")


@cache
def _token_pattern(ascii_only: bool) -> re.Pattern[str]:
    """Matches a flag's dashes, words joined by `-` or `.`, and the ending of C++ or C#."""
    # `\w` leaves out combining marks, which are the vowels of Indic and other scripts.
    candidates = "" if ascii_only else map(chr, range(0x483, 0x2000))
    marks = "".join(c for c in candidates if unicodedata.category(c)[0] == "M")
    word = rf"\w[\w{marks}]*+"
    dashes = r"(?<![\w)\]}*-])--?(?=[A-Za-z])"
    return re.compile(rf"({dashes})?({word}(?>(?:[-.]{word})*))(\+\+|(?<=\b[CFcf])#)?")


def _analyse(chunk: str) -> list[str]:
    found: list[str] = []
    for index, piece in enumerate([chunk] if chunk.isascii() else _unspaced_runs().split(chunk)):
        if index % 2:
            found += map(sys.intern, piece)  # or each repeat would take 80 bytes
            found += map(add, piece, piece[1:])
        elif piece:
            found += [term[:TERM_CHARACTERS] for term in _spaced_terms(piece)]
    return found


def _spaced_terms(text: str) -> list[str]:
    if text.isalpha():
        return _name_terms(text)
    found = []

    def take_indivisible(match: re.Match[str]) -> str:
        if uuid := match["uuid"]:
            found.extend([uuid[:_COMMIT_PREFIX].lower(), uuid.replace("-", "").lower()])
        elif match["id"]:
            found.append(match["id"].lower())
        else:
            found.extend(dict.fromkeys(match.group("series", "version")))
        return " "

    if "'" in text:
        text = _CONTRACTION.sub(lambda match: "not" if match[1] else "", text)
    text = _INDIVISIBLE.sub(take_indivisible, text)
    for dashes, token, ending in _token_pattern(text.isascii()).findall(text):
        whole = (dashes + token + ending).casefold()
        if whole in _STOP_WORDS:
            continue
        if ending:
            found.append(re.split("[-.]", whole)[-1])  # The c++ of Objective-C++.
        elif dashes or "." in token:
            found.append(whole)
        if len(token) > 1 or not (dashes or ending):
            for name in token.split("."):
                found += _name_terms(name)
    return found


def _name_terms(name: str) -> list[str]:
    """The words of a name in any casing style, then all of them joined, which hides the style."""
    found: list[str] = []
    words: list[str] = []
    for part in name.replace("-", "_").split("_"):
        if _HEX.fullmatch(part):
            found.append(part[:_COMMIT_PREFIX].lower())
            # "defaced" and 20270102 may be a word and a number as well as a commit.
            if not (part.isalpha() or (part.isdigit() and len(part) > _COMMIT_PREFIX)):
                continue
        if part:
            pieces = _WORD_BREAK.split(part)
            is_encoded_data = 16 < len(part) < 4 * len(pieces) and _SCATTERED_DIGITS.search(part)
            words += [part.casefold()] if is_encoded_data else map(str.casefold, pieces)
    if len(words) > 2 and words[-1].isdigit() and name.isalnum():
        words += ["".join(words), "".join(words[:-1])]  # The oauth of OAuth2.
    elif len(words) > 1:
        words.append("".join(words))
    # In capitals they are names (the CAN bus), unless they are a query's operators.
    is_acronym = len(name) > 1 and name.isupper() and name not in ("AND", "OR")
    stop_words = () if is_acronym else _STOP_WORDS
    with _stemmer_lock:
        found += _stemmer.stemWords([w[:TERM_CHARACTERS] for w in words if w not in stop_words])
    return found
