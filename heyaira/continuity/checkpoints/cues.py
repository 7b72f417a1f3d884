"""The English turns of phrase that mark a standing order, its withdrawal, or a bare go-ahead.

They only pick sentences out of prompts that are too old or too many to be quoted whole.
"""

import re

from heyaira.continuity.checkpoints.prose import sentences, without_code


def cue(pattern: str) -> re.Pattern[str]:
    # People type "dont" and "lets", but "id" and "well" are words of their own.
    pattern = pattern.replace("n't", "n'?t").replace("let's", "let'?s")
    return re.compile(pattern.replace("'", "['’]"), re.IGNORECASE)


_CLAUSE = r"(?:^[-*•\d.) ]{0,6}|[,;:(—] ?| - |\b(?:and|but|also|please|just|so) )"
# An order so plain that it counts even inside a long pasted text.
_PLAIN_ORDER = cue(
    r"^[-*•\d.) ]{0,6}(?:(?:also|and|please),? ){0,2}(?:never|always|don't|do not)\b"
    r"|^\W{0,4}(?:important|rule|constraint|requirement)s?:"
    r"|\b(?:from now on|going forward|under no circumstances|standing (?:order|rule)"
    r"|you (?:must|(?:should |may )?never|should always|may not))\b"
)
# An imperative, a rule, a habit or a permission, which count only in what the user typed.
_ORDER = cue(
    _CLAUSE + r"(?:(?:never|always)(?! (?:mind|\w*[^s\W]s|\w{3,}[^e\W]ed)\b)|do not"
    r"|don't(?! (?:know|think|see|understand|get|have|worry)\b)|avoid|make sure|ensure|remember"
    r"|stick (?:to|with)|stop \w+ing|only (?:use|edit|touch|change)|use only|prefer|no (?:new|more)"
    r"|keep (?!going|it up|working|pushing)\w*|leave (?:\S+ ){1,4}(?:alone|as is|untouched))\b"
    r"|\b(?:must|ha(?:s|ve) to (?:stay|remain|be|work)|needs? to (?:stay|remain)|not allowed"
    r"|should (?:not|never|always|only|stay)|shouldn't|off.limits|(?:i|we) don't want"
    r"|we (?:never|always|only)|(?:i|we) prefer|at all times|whenever|as you go|every time you"
    r"|(?:after|before) (?:each|every|committing|pushing|merging|you)|feel free"
    r"|i'm (?:fine|ok|okay|happy)|it's (?:fine|ok|okay) (?:to|that|if)"
    r"|without (?:changing|breaking|touching|adding|asking)"
    r"|(?:do|make|use|write) (?:\w+ ){1,2}commits)\b"
)
_WITHDRAWAL = cue(
    _CLAUSE + r"(?:(?:actually|you can) )?(?:(?:forget|ignore|disregard|scratch|drop|lift) "
    r"(?:(?:\S+ ){0,5}(?:rule|constraint|restriction|instruction)s?\b"
    r"|what i (?:said|told)|that\W*$)|never ?mind\b)"
    r"|\b(?:i take (?:\w+ )?back|changed my mind|no longer (?:appl|hold|need|have to)\w*"
    r"|(?:don't|doesn't) (?:apply|need to|have to) .{0,80}any ?more)\b"
)
# A permission or a replacement, which changes an order only if it is about the same thing.
_CHANGE = cue(
    r"\b(?:you (?:can|may)(?! (?:not|never|only|see|find|tell|read|look)\b)(?= )|feel free"
    r"|you(?:'re| are) (?:now )?(?:allowed|free) to|(?:it's|it is) (?:now )?(?:fine|ok|okay) to"
    r"|(?:is|are) (?:fine|ok|okay|allowed) (?:now|again|after all)|no need to"
    r"|from now on.{0,80}instead of|instead of.{0,80}from now on)\b"
)
_ONLY_ONCE = cue(r"\b(?:this (?:once|time|one)|for now|still|but (?:never|not|don't|do not))\b")
_QUESTION = cue(
    r"^\W{0,4}(?:(?:so|and|but|ok),? )?(?:why|is|are|does"
    r"|(?:what|how|who|where|which)(?:'?s| (?:is|are|do|does|did|would|could|can|about|should)))\b"
)
_REQUEST = cue(r"\b(?:can|could|would|will) (?:you|we)\b|\bplease\b")
FILLER_WORDS = (
    r"\b(?:ok|okay|yes|yeah|yep|sure|please|thanks|thank you|great|good|cool|hi|hello|hey|let's"
    r"|now|just|so|and|then|do|go|on|ahead|that|this|it|continue|keep|going|what's|next"
    r"|can|we|you|add|implement|patch|fix|try|with|sounds|proceed)\b"
)
_FILLER = cue(rf"{FILLER_WORDS}|[\W\d]")
# A longer prompt is a specification or pasted output, where "must" may be about anything.
_TYPED_CHARACTERS = 700


def standing_orders(prompt: str, *, opening: bool) -> list[str]:
    """The opening prompt is the user's own specification, however long."""
    typed = opening or len(prompt) <= _TYPED_CHARACTERS
    return [
        sentence
        for sentence in sentences(without_code(prompt))
        if (_PLAIN_ORDER.search(sentence) or (typed and _ORDER.search(sentence)))
        and not sentence.startswith(">")
        and not is_question(sentence)
    ]


def order_changes(prompt: str) -> list[str]:
    """The sentences that may lift or replace an earlier order for good."""
    if len(prompt) > _TYPED_CHARACTERS:
        return []
    return [
        sentence
        for sentence in sentences(without_code(prompt))
        if (withdraws(sentence) or _CHANGE.search(sentence))
        and not (_ONLY_ONCE.search(sentence) or sentence.startswith(">") or is_question(sentence))
    ]


def withdraws(sentence: str) -> bool:
    return bool(_WITHDRAWAL.search(sentence))


def is_question(text: str) -> bool:
    """It asks to be told something, as opposed to asking for work."""
    asks = text.endswith(("?", "？")) and not _REQUEST.search(text)
    return asks or bool(_QUESTION.match(text))


def says_nothing(prompt: str) -> bool:
    """A greeting or a bare go-ahead."""
    return len(prompt) < 60 and not _FILLER.sub("", prompt)
