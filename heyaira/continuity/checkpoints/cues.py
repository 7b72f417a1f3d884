"""The English turns of phrase that mark an order, a choice, an offer or an obstacle.

Cues only sort and rank. The requests and answers that matter most are chosen by their place in the
thread, in any language.
"""

import re

from heyaira.continuity.checkpoints.prose import (
    clip,
    numbered_items,
    passages,
    sentences,
    size,
    without_code,
)


def _cue(pattern: str) -> re.Pattern[str]:
    # People type "dont" and "lets", but "id" and "well" are words of their own.
    pattern = pattern.replace("n't", "n'?t").replace("let's", "let'?s")
    return re.compile(pattern.replace("'", "['’]"), re.IGNORECASE)


_CLAUSE = r"(?:^[-*•\d.) ]{0,6}|[,;:(—] ?| - |\b(?:and|but|also|please|just|so) )"
# An order so plain that it counts even inside a long pasted text.
_PLAIN_ORDER = _cue(
    r"^[-*•\d.) ]{0,6}(?:(?:also|and|please),? ){0,2}(?:never|always|don't|do not)\b"
    r"|^\W{0,4}(?:important|rule|constraint|requirement)s?:"
    r"|\b(?:from now on|going forward|under no circumstances|standing (?:order|rule)"
    r"|you (?:must|(?:should |may )?never|should always|may not))\b"
)
# An imperative, a rule, a habit or a permission, which count only in what the user typed.
_ORDER = _cue(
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
_WITHDRAWAL = _cue(
    _CLAUSE + r"(?:(?:actually|you can) )?(?:(?:forget|ignore|disregard|scratch|drop|lift) "
    r"(?:(?:\S+ ){0,5}(?:rule|constraint|restriction|instruction)s?\b"
    r"|what i (?:said|told)|that\W*$)|never ?mind\b)"
    r"|\b(?:i take (?:\w+ )?back|changed my mind|no longer (?:appl|hold|need|have to)\w*"
    r"|(?:don't|doesn't) (?:apply|need to|have to) .{0,80}any ?more)\b"
)
# A permission or a replacement, which changes an order only if it is about the same thing.
_CHANGE = _cue(
    r"\b(?:you (?:can|may)(?! (?:not|never|only|see|find|tell|read|look)\b)(?= )|feel free"
    r"|you(?:'re| are) (?:now )?(?:allowed|free) to|(?:it's|it is) (?:now )?(?:fine|ok|okay) to"
    r"|(?:is|are) (?:fine|ok|okay|allowed) (?:now|again|after all)|no need to"
    r"|from now on.{0,80}instead of|instead of.{0,80}from now on)\b"
)
_ONLY_ONCE = _cue(r"\b(?:this (?:once|time|one)|for now|still|but (?:never|not|don't|do not))\b")
_CHOICE = _cue(
    r"\b(?:let's|go(?:ing)? with|switch(?:ed)? to|instead|rather|decided|decision(?= is)"
    r"|cho(?:o)?se|settled? on|(?:we'll|we will|we should) |i (?:think|want)|agreed)\b|"
    + _CLAUSE
    + r"(?:use|drop|skip|pick)\b"
)
_AGENT_CHOICE = _cue(
    r"\b(?:i|we)(?:'ve| have)? (?:chose|chosen|decided (?:to|on|against)|went with|opted|picked"
    r"|settled on)\b|^\W{0,4}decision:"
)
_QUESTION = _cue(
    r"^\W{0,4}(?:(?:so|and|but|ok),? )?(?:why|is|are|does"
    r"|(?:what|how|who|where|which)(?:'s| (?:is|are|do|does|did|would|could|can|about|should)))\b"
)
_REQUEST = _cue(r"\b(?:can|could|would|will) (?:you|we)\b|\bplease\b")
_REPLY = _cue(
    r"^\W{0,4}(?:yes|yeah|yep|yup|sure|no[,.!]|nope|agreed|sounds good|go ahead|lgtm)"
    r"|^\d[.)] .{0,40}(?:\n|$)"
    r"|^.{0,30}\b(?:continue|keep going|go on|proceed|carry on|option \w\b|the (?:first|second)"
    r"|(?:do|add|implement|try|keep|go with|go for) (?:that|this|it|both|them|\d)\b)"
)
_FILLER = _cue(
    r"\b(?:ok|okay|yes|yeah|yep|sure|please|thanks|thank you|great|good|cool|hi|hello|hey|let's"
    r"|now|just|so|and|then|do|go|on|ahead|that|this|it|continue|keep|going|what's|next"
    r"|can|we|you|add|implement|patch|fix|try|with|sounds|proceed)\b|[\W\d]"
)
_OFFER = _cue(
    r"\b(?:if you(?: want|'d like| would like| like)|want me to|would you like|shall i|should i"
    r"|next (?:\w+ ){0,2}(?:step|task|change)s?|i'd|i would|i'll|i will|recommend\w*"
    r"|(?:i|we) (?:suggest|propose)|still (?:\w+ )?(?:open|missing|needs?|to do)|left to do"
    r"|remaining (?:work|items|steps|tasks))\b|(?:^|\. )\W{0,4}(?:next\b|todo|remaining:)|\?\s*$"
)
_POINTS_BACK = _cue(r"(?:that|this|it|these|those)\b")
_OBSTACLE = _cue(
    r"\b(?:(?:is|are) blocking|(?:'m|am|is|are|still) (?:blocked|stuck)|blocked (?:by|on|until)"
    r"|(?:i|we) (?:still )?(?:can't|cannot|couldn't|could not|(?:was|am) (?:unable|not able))"
    r"|(?:can't|cannot) (?:proceed|continue)|still fail\w*|(?:is|are) (?:still )?failing"
    r"|need (?:you to|your)|waiting (?:for|on) (?:you|your|approval|access|credentials))\b"
    r"|^\W{0,4}block(?:ers?|ed):"
)
_NO_OBSTACLE = _cue(
    r"\b(?:no longer|nothing|none|no (?:\w+ )?(?:tests?|blockers?)|fixed|resolved|now pass\w*"
    r"|as (?:expected|intended)|(?:can't|cannot|couldn't|could not) (?:find|see))\b"
    r"|^\W{0,4}(?:if|when)\b"
)
_OUTCOME = _cue(
    r"\b(?:added|implemented|fixed|committed|done|built|created|updated|changed|removed|landed"
    r"|merged|pushed|renamed|moved|switched|rewritten|wrote|deployed|reverted|documented)\b"
)
# A longer prompt is a specification or pasted output, where "must" may be about anything.
_TYPED_CHARACTERS = 700
_BARE_OFFER = 45
_USEFUL_PART = 200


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


def user_choices(prompt: str, *, opening: bool) -> list[str]:
    found = sentences(without_code(prompt))
    if not opening and len(prompt) > _TYPED_CHARACTERS:
        del found[2:-2]
    return [s for s in found if _CHOICE.search(s) and not is_question(s) and not says_nothing(s)]


def is_reply(prompt: str, *, short: int = 12) -> bool:
    """It means little without the message before it, as any of `short` characters or fewer does."""
    if len(prompt) > _TYPED_CHARACTERS or _QUESTION.match(prompt):
        return False
    return bool(_REPLY.match(prompt)) or (len(prompt) <= short and not is_question(prompt))


def says_nothing(prompt: str) -> bool:
    """A greeting or a bare go-ahead."""
    return len(prompt) < 60 and not _FILLER.sub("", prompt)


def split_offer(answer: str, limit: int) -> tuple[str, str]:
    """An answer's report, and up to `limit` bytes of what it last proposes, asks or leaves open."""
    report = passages(answer)
    offers: list[str] = []
    for index in reversed(range(len(report))):
        passage = report[index]
        cue = next(filter(_OFFER.search, sentences(without_code(passage))), None)
        if cue is None:
            continue
        start = 0 if _POINTS_BACK.match(cue) else passage.find(cue)
        if offers and size(passage[start:]) > limit and limit < _USEFUL_PART:
            break
        offers.insert(0, clip(passage[start:], limit))
        limit -= size(offers[0])
        if size(passage[start:]) <= size(offers[0]) + _USEFUL_PART:
            report[index] = passage[:start]
    if len(offers) == 1 and len(offers[0]) <= _BARE_OFFER:
        # "Shall I do it?" and "Which one?" need the options or the words before them.
        before = [passage for passage in report if passage.strip()]
        options = [passage for passage in before[-2:] if numbered_items(passage)]
        offers.insert(0, clip("".join((options or before)[-1:]), limit))
    return "\n".join(report), "\n".join(offers).strip()


def named_items(reply: str, answer: str) -> list[str]:
    """The items of the answer's list that the reply picks by number."""
    items = numbered_items(answer)
    numbers = dict.fromkeys(re.findall(r"(?<![\w.])\d{1,2}(?!\w|\.\d)", reply))
    return [items[number] for number in numbers if number in items]


def answered_part(reply: str, answer: str, limit: int) -> str:
    """What a reply refers to: the items that it names by number, else the offer, else the end."""
    if named := named_items(reply, answer)[:4]:
        return "\n".join(clip(item, max(limit // len(named), 130)) for item in named)
    return split_offer(answer, limit)[1] or clip("".join(passages(answer)[-1:]), limit)


def obstacles(text: str) -> list[str]:
    return [
        sentence
        for sentence in sentences(without_code(text))
        if _OBSTACLE.search(sentence) and not _NO_OBSTACLE.search(sentence)
    ]


def agent_choices(answer: str) -> list[str]:
    return [s for s in sentences(without_code(answer)) if _AGENT_CHOICE.search(s)]


def reports_outcome(text: str) -> bool:
    return bool(_OUTCOME.search(text))
