"""The English turns of phrase that mark an order, a choice, an offer or an obstacle.

Cues only sort and rank. The requests and answers that matter most are chosen by their place in the
thread, in any language.
"""

import re

from heyaira.continuity.prose import GAP, clip, numbered_items, passages, sentences, without_code


def _cue(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.replace("'", "['’]?"), re.IGNORECASE)


_CLAUSE = r"(?:^[-*•\d.) ]{0,6}|[,;:(—] ?| - |\b(?:and|but|also|please|just|so) )"
# An instruction in the imperative, which is an order even inside a long pasted text.
_ORDER = _cue(
    _CLAUSE + r"(?:never|always|don't(?! (?:know|think|see|understand|get|have|worry)\b)|do not"
    r"|avoid|make sure|ensure|remember|stick (?:to|with)|stop \w+ing|only use|use only|prefer"
    r"|keep (?!going|it up|working|pushing)|leave \S+ (?:alone|as is|untouched)|no (?:new|more))\b"
    r"|^\W{0,4}(?:important|rule|constraint|requirement)s?:"
    r"|\b(?:from now on|going forward|under no circumstances|at all times|standing (?:order|rule)"
    r"|(?:you|we) (?:must|(?:should |can |may )?never|(?:should )?always|may not|shouldn't))\b"
)
# A rule, a habit or a permission, which counts only in what the user typed.
_RULE = _cue(
    r"\b(?:must|ha(?:s|ve) to (?:stay|remain|be|work)|needs? to (?:stay|remain)|not allowed"
    r"|should (?:not|never|always|only|stay)|off.limits|(?:i|we) don't want|(?:i|we) prefer"
    r"|(?:after|before) (?:each|every|committing|pushing|merging|you)|whenever|as you go"
    r"|every time you|i'm (?:fine|ok|okay|happy)|it's (?:fine|ok|okay) (?:to|that|if)|feel free"
    r"|without (?:changing|breaking|touching|adding|asking)"
    r"|(?:do|make|use|write) (?:\w+ ){1,2}commits)\b"
)
_CHOICE = _cue(
    r"\b(?:let's|go(?:ing)? with|switch(?:ed)? to|instead|rather|decided?|decision|cho(?:o)?se"
    r"|settled? on|(?:we'll|we will|we should) |i (?:think|want)|agreed)\b|"
    + _CLAUSE
    + r"(?:use|drop|skip|pick)\b"
)
_AGENT_CHOICE = _cue(
    r"\b(?:i|we)(?:'ve| have)? (?:chose|chosen|decided (?:to|on|against)|went with|opted|picked"
    r"|settled on)\b|^\W{0,4}decision:"
)
_QUESTION = _cue(r"^\W{0,4}(?:(?:so|and|but|ok),? )?(?:what|why|how|who|where|which|is|are|does)\b")
_REQUEST = _cue(r"\b(?:can|could|would|will) (?:you|we)\b|\bplease\b")
_REPLY = _cue(
    r"^\W{0,4}(?:yes|yeah|yep|yup|sure|no[,.!]|nope|agreed|sounds good|go ahead|lgtm|\d[.)] )"
    r"|^.{0,30}\b(?:continue|keep going|go on|proceed|carry on|option \w\b|the (?:first|second)"
    r"|(?:do|add|implement|try|go with|go for) (?:that|this|it|both|them|\d)\b)"
)
_FILLER = _cue(
    r"\b(?:ok|okay|yes|yeah|yep|sure|please|thanks|thank you|great|good|cool|hi|hello|hey|let's"
    r"|now|just|so|and|then|do|go|on|ahead|that|this|it|continue|keep|going|what's|next)\b|[\W\d]"
)
_OFFER = _cue(
    r"\b(?:if you(?: want|'d like| would like| like)|want me to|would you like|shall i|should i"
    r"|next (?:\w+ ){0,2}(?:step|task|change)s?|(?:i'd|i would|i'll|i will) \w|recommend\w*"
    r"|(?:i|we) (?:suggest|propose)|still (?:\w+ )?(?:open|missing|needs?|to do)|left to do"
    r"|remaining (?:work|items|steps|tasks))\b|(?:^|\. )\W{0,4}(?:next\b|todo|remaining:)|\?\s*$"
)
_OBSTACLE = _cue(
    r"\b(?:(?:is|are) blocking|(?:'m|am|is|are|still) (?:blocked|stuck)|blocked (?:by|on|until)"
    r"|(?:i|we) (?:still )?(?:can't|cannot|couldn't|could not|(?:was|am) (?:unable|not able))"
    r"|(?:can't|cannot) (?:proceed|continue)|still fail\w*|(?:is|are) (?:still )?failing"
    r"|need (?:you to|your)|waiting (?:for|on) (?:you|your|approval|access|credentials))\b"
    r"|^\W{0,4}block(?:ers?|ed):"
)
_NO_OBSTACLE = _cue(
    r"\b(?:no longer|nothing|none|no (?:\w+ )?(?:tests?|blockers?)|fixed|resolved|now pass\w*"
    r"|as (?:expected|intended)|(?:n't|not) (?:find|see) any)\b|^\W{0,4}(?:if|when)\b"
)
_OUTCOME = _cue(
    r"\b(?:added|implemented|fixed|committed|done|built|created|updated|changed|removed|landed"
    r"|merged|pushed|renamed|moved|switched|rewritten|wrote|deployed|reverted|documented)\b"
)
# A longer prompt is a specification or pasted output, where "must" may be about anything.
_TYPED_CHARACTERS = 700
_SHORT_REPLY_CHARACTERS = 12


def standing_orders(prompt: str, *, opening: bool) -> list[str]:
    """The opening prompt is the user's own specification, however long."""
    typed = opening or len(prompt) <= _TYPED_CHARACTERS
    return [
        sentence
        for sentence in sentences(without_code(prompt))
        if (_ORDER.search(sentence) or (typed and _RULE.search(sentence)))
        and not is_question(sentence)
    ]


def is_question(text: str) -> bool:
    """It asks to be told something, as opposed to asking for work."""
    return bool(text.endswith(("?", "？")) or _QUESTION.match(text)) and not _REQUEST.search(text)


def is_choice(prompt: str) -> bool:
    return any(_CHOICE.search(s) and not is_question(s) for s in sentences(prompt)[:3])


def is_reply(prompt: str) -> bool:
    """It means little without the message before it."""
    short = len(prompt) <= _SHORT_REPLY_CHARACTERS
    return len(prompt) <= _TYPED_CHARACTERS and bool(
        _REPLY.match(prompt) or (short and not is_question(prompt))
    )


def says_nothing(prompt: str) -> bool:
    """A greeting or a bare go-ahead."""
    return len(prompt) < 60 and not _FILLER.sub("", prompt)


def offers(answer: str) -> list[str]:
    """The passages that propose further work, ask the user, or list what is left."""
    return [passage for passage in passages(answer) if _OFFER.search(without_code(passage))]


def closing_offer(answer: str, limit: int) -> str:
    """The last offers that fit in `limit` bytes, since an answer ends on its conclusion."""
    kept: list[str] = []
    for passage in reversed(offers(answer)):
        if kept and limit < 120:
            break
        kept.insert(0, clip(_from_cue(passage) if len(passage) > limit else passage, limit))
        limit -= len(kept[0].encode()) + 1
    return "\n".join(kept)


def _from_cue(passage: str) -> str:
    first = next((s for s in sentences(passage) if _OFFER.search(s)), passage)
    return passage[passage.find(first) :]


def answered_part(reply: str, answer: str, limit: int) -> str:
    """What a reply refers to: the items that it names by number, else the offer, else the end."""
    items = numbered_items(answer)
    numbers = dict.fromkeys(re.findall(r"(?<![\w.])\d{1,2}(?!\w|\.\d)", reply))
    if named := [items[number] for number in numbers if number in items][:4]:
        return GAP.join(clip(item, limit // len(named)) for item in named)
    return closing_offer(answer, limit) or clip("".join(passages(answer)[-1:]), limit)


def obstacles(text: str) -> list[str]:
    return [
        sentence
        for sentence in sentences(without_code(text))
        if _OBSTACLE.search(sentence) and not _NO_OBSTACLE.search(sentence)
    ]


def agent_choices(answer: str) -> list[str]:
    if not _AGENT_CHOICE.search(answer) and "ecision:" not in answer:
        return []
    return [s for s in sentences(without_code(answer)) if _AGENT_CHOICE.search(s)]


def reports_outcome(text: str) -> bool:
    return bool(_OUTCOME.search(text))
