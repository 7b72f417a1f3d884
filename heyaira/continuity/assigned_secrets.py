"""Values assigned to a name that means a secret, in any common syntax.

One pattern reads the end of a name, a separator and a value. What is left to decide is whether
the value is the secret itself, or code or prose that mentions one.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

MARKERS = ("pass", "pw", "secret", "token", "key", "auth", "credential")
# What people write where a secret would go.
PLACEHOLDER = (
    r"(?s)\\?\$(?:[a-z_]+|[A-Z0-9_]+|[a-z]+[A-Z]\w*|env:\w+)|.*(?:\$[({]|\{\{|#\{|\[redacted).*"
    r"|\{.*\}|\[.*\]|<.*|%(?:\(\w+\))?[svq]|%\w+%|[\W_xX]*|[\w-]{0,30}(?:\.\.\.|…|xxx+|\*\*\*+)"
    r"|(?i:(?:(?:your|my|the|db)[_-]?)?(?:pass(?:word|wd)?|pwd?|token)|your[_ -][\w -]+"
    r"|redacted|null|none|nil|undefined|true|false|string\??)"
    r"|(?=\w*(?:PASS|PW|SECRET|TOKEN|KEY|AUTH|CRED|HERE|CHANGE|REPLACE))[A-Z]+(?:_[A-Z]+)+"
)

_SUFFIX = (
    r"(?i:[_-]?(?:prod(?:uction)?|staging|dev|test|live|local|primary|secondary|admin|old|new"
    r"|b(?:ase)?64|base|value|[0-9]{1,2}|(?-i:For[A-Z]|(?<=[_-])for[_-])\w{1,30}))?"
)
_NAME_END = (
    r"(?i:pass(?:word|wd|phrase|code)?|pwd?|secret|token|key|auth(?:orization)?|credentials?)"
    rf"{_SUFFIX}(?a:\b)"
)
# How a name ends, in lower case with `_` between its words, and the kind that this gives a value.
_SURE_NAMES = (
    (r"secret_?access_?key", "aws-secret"),
    (r"account_?key", "azure-key"),
    (r"heyaira_secret", "heyaira-secret"),
    (r"api_?key", "api-key"),
    (r"pass(?:word|wd|phrase|code)|(?:_|ssh|store|key|require)pass|_pwd?|^pwd", "password"),
    (r"secret(?:_?key)?", "secret"),
    (r"(?:access|refresh|api|auth|bearer|bot)_?token", "token"),
)
# These have innocent meanings too, so their values must look random.
_VAGUE_NAMES = (
    (r"^pass|^pw|(?:first|second|last|next|single|multi|render|should|will)_pass", "password"),
    (r"token", "token"),
    (r"(?:^|_)auth(?:orization)?|credentials?", "authorization"),
    (
        r"(?:access|private|signing|encryption|master|licen[sc]e|auth|app|client|admin|service"
        r"|subscription|role|jwt|hmac|session|shared|deploy|write|functions)_?key",
        "key",
    ),
)

_QUOTE = r"""(?:\\{0,3}["'`])"""
_SEPARATORS = (
    rf"(?P<pair>{_QUOTE}?,?\s{{1,40}}{_QUOTE}?(?i:value){_QUOTE}? ?[:=] ?)",  # name="…" value="…"
    rf"(?::[ ]?| )[&A-Za-z][\w.?&'|\[\] ]{{0,24}}? = (?={_QUOTE})",  # with a type
    rf"{_QUOTE}?(?:\[\d*\]|\]|\*\*)?(?P<sign>[ \t]{{0,40}}(?:=>|[:?]?=(?![=~])|:(?![:?])-?|：)"
    r"(?:\*\* )?[ \t]{0,40}(?:[|>]-?\n[ ]{1,40})?)",
    r"(?P<element>>)(?=[^<>\n]{1,200}</)",
    rf"(?P<call>{_QUOTE}, ?|\()(?={_QUOTE})",
    r"(?P<space>[ \t]{1,40})",
)
_QUOTED_VALUE = (
    rf"""[bru@\[]?(?P<quote>"{{3}}|{_QUOTE})(?![\s,;)\]}}])"""
    r"(?P<quoted>(?>(?:(?!(?P=quote))(?:\\.|[^\n]))*))(?P=quote)(?![A-Za-z0-9])"
)
# It ends where the next setting of a URL, a connection string or a list begins.
_BARE_VALUE = (
    r"(?P<bare>(?![(\[{=]|(?<= )-)(?>(?:(?![,&][\w.-]{1,30}=|;[\w .-]{1,30}=|&&|</)"
    r"""[^\s"'`\\\u2e80-\uffff])+))"""
)
_ASSIGNMENT = f"(?P<name>{_NAME_END})(?:{'|'.join(_SEPARATORS)})(?:{_QUOTED_VALUE}|{_BARE_VALUE})"
_UNLIKE_PROSE = (
    rf"{_NAME_END}(?![.,?!]?(?:\s+[A-Za-z]{{1,15}}(?! =)(?:[ .,?!]|$)|$))|[-:]\w*{_NAME_END} "
)

_WORD = r"(?:[A-Z]?[a-z]{1,20}|[A-Z]{1,12}(?![a-z]))"
_TERM = (
    r"(?i:(?:sha|md|utf|base|o?auth|httpx?|aes|[hre]s|pkcs|u?int|ed|ec|argon|[bisuvx])-?\d{1,5}+)"
)
_WORDS = rf"[_:@&*!$]{{0,2}}(?>(?:(?:{_TERM}|{_WORD})(?:->|[_.:/|? -]{{1,3}})?){{1,12}})!?"
_PATH = (
    r"(?:~|\.{1,2})/.*|(?:/[a-z._-][\w.-]*){2,}/?|[a-z]{2,10}://.*|arn:.*"
    r"|[\w/.-]+\.(?:pem|key|json|txt)"
)
_MEASURE = r"[\^~v]?[0-9]{1,3}(?:[.:-][0-9]{1,3})*"  # a count, a range or a version
# What follows such a name in code and prose: a variable, a type, a keyword.
_TYPE_OR_KEYWORD = (
    r".{1,3}|[\w.]*(?:Str|String|Bytes|Type|Field|Ref|Key|Token|Config|Input|Hash|Provider)\??"
    r"|(?i:text|bytes|bool(?:ean)?|number|object|unknown|value|data|input|required|optional|empty"
    r"|missing|unset|default|hidden|write|read|inherit)"
)
_NAME_OR_KEYWORD = (
    rf"{_TYPE_OR_KEYWORD}|\w+_\w+|\w+[a-z][A-Z]\w+|[A-Z]+"
    r"|(?i:.*(?:pass|pw|secret|token|key|auth|cred).*)"
)
# A call, an index, or an attribute that holds a secret.
_NAMES_CODE = rf"[(\[<{{]|^(?:self|this|os|process)\.|(?:\.|->|::)\w*{_NAME_END}$"


class _Place(NamedTuple):
    """An assignment, with the rest of its line."""

    match: re.Match[str]
    before: str
    name: str
    value: str
    after: str


def assigned_secrets(text: str) -> Iterator[tuple[int, int, str]]:
    """The start, end and kind of each one, in order."""
    # The whole pattern takes milliseconds to compile, and most prompts assign nothing.
    if not re.search(_UNLIKE_PROSE, text):
        return
    search, at = re.compile(_ASSIGNMENT).search, 0
    while match := search(text, at):
        start = match.start("bare" if match["bare"] else "quoted")
        value = match["bare"].rstrip(".,;:)]}") if match["bare"] else match["quoted"]
        line = text[max(0, match.start() - 100) : match.end("name")].rpartition("\n")[2]
        before = re.sub(r"(?a)(?<![\w.-])[\w.-]++$", "", line)
        after = text[start + len(value) : start + len(value) + 40].partition("\n")[0]
        if kind := _kind_of_secret(_Place(match, before, line[len(before) :], value, after)):
            yield start, start + len(value), kind
            at = match.end()
        else:
            # The value may itself hold a name, as a call with keyword arguments does.
            at = max(start, match.end("bare") - 80)


def _kind_of_secret(place: _Place) -> str | None:
    match, before, name, value, after = place
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[.-]+", "_", name).lower().strip("_")
    sure, vague = (
        next((kind for end, kind in names if re.search(f"(?:{end}){_SUFFIX}$", words)), None)
        for names in (_SURE_NAMES, _VAGUE_NAMES)
    )
    is_variable = name.isupper() and "_KEY" in name and "PUBLIC" not in name
    kind = sure or vague or ("key" if is_variable else None)
    if not kind or before.endswith("[redacted "):
        return None
    if len(value) < 3 or re.fullmatch(f"{PLACEHOLDER}|{_PATH}|{_MEASURE}", value):
        return None
    if value.isdigit() and re.search("(?:^|_)(?:max|min|num|total)_", words):
        return None
    is_code = _is_expression(place) and not _is_setting(place)
    if match["bare"] and (is_code or name.endswith(value) or after.startswith("...")):
        return None
    if match["call"] and "," in match["call"] and not re.search(rf"\({_QUOTE}$", before):
        return None  # two items of a list
    is_exported = name.endswith("TOKEN") and match["sign"] == "=" and match["bare"]
    is_option = re.fullmatch("[a-z]{1,7}|[0-9]{1,6}", value)
    if (is_exported and not is_option) or (sure and vague != "password" and name != "PWD"):
        is_secret = _is_literal(place)
    elif kind == "password":
        is_verb = match["space"] or (name == "PASS" and match["sign"] != "=")
        is_secret = not is_verb and _looks_random(value, 6)
    else:
        is_numbered = _is_words(re.sub(r"\W?[0-9]{1,2}$", "", value))
        is_secret = _looks_random(value, 8 if "_" in words else 12) and not is_numbered
    if is_secret and before.endswith(("?", "&")) and match["sign"] == "=":
        return "url-password" if kind == "password" else "url-token"
    return kind if is_secret else None


def _is_setting(place: _Place) -> bool:
    """Whether it is shell, env or YAML syntax, in which an unquoted word is a literal."""
    match, before, name, value, after = place
    if not match["bare"] or re.search(_NAMES_CODE, value) or after.startswith((",", ")")):
        return False
    if match["sign"] == "=":
        return name.isupper() or name.startswith("-") or not before + after
    is_yaml = match["sign"] == ": " and _is_whole_line(place) and value[0].isupper()
    return is_yaml and not re.fullmatch(_TYPE_OR_KEYWORD, value)


def _is_whole_line(place: _Place) -> bool:
    return bool(re.fullmatch(r"[\s>+-]*", place.before) and re.match(r"\s*(?:$|#)", place.after))


def _is_expression(place: _Place) -> bool:
    """Whether an unquoted value reads as a call, an attribute or the name of a variable."""
    match, before, _, value, after = place
    if start := re.match(r"([\w$@&*!:]+?)(?:[(\[<{)]|[?!]?(?:\.|->|::)[A-Za-z_$])", value):
        return _is_words(start[1])
    if not re.fullmatch(r"[A-Za-z_]\w*", value):
        return False
    is_argument = after.startswith((",", ")")) and re.search(r"(?:\(|, |^\s+)$", before)
    if is_argument and match["sign"] == "=" and _is_words(value):
        return True
    if (is_argument or match["sign"] == " = ") and re.fullmatch(rf"\w*{_NAME_END}", value):
        return True
    return bool(re.fullmatch(r"\w+(?:Key|Token|Secret|Password|_key|_token|_secret)[0-9]?", value))


def _is_literal(place: _Place) -> bool:
    """Whether the value of a name that surely means a secret is that secret."""
    match, before, name, value, after = place
    is_words = _is_words(value)
    if is_words and re.sub(r"[\W_]", "", value.lower()) in re.sub(r"[\W_]", "", name.lower()):
        return False
    if _is_setting(place) or (match["space"] and re.search(r"config(?:ure)? set \S*$", before)):
        return True
    if match["space"] and not name.startswith("-"):
        is_statement = name.isupper() or re.search(r"(?:\bset|login \S+|^) *$", before)
        is_sql = name == "PASSWORD" and match["quote"] == "'"
        return is_sql or _looks_random(value, 6 if is_statement else 16)
    if match["call"] or match["quote"] == "`":
        return _looks_random(value, 6) and not re.search("(?i)get|read|fetch", name)
    if match["quote"] or match["element"]:
        is_label = re.fullmatch(r"\D* \D*", value) and (
            value[0].isupper() or re.search(_NAME_END, value)
        )
        return not is_label and not re.fullmatch(r"\+.*\+|.*\{[\w.]*\}.*", value)
    if not is_words:
        return value.isascii() or bool(re.search("[0-9]", value))
    # Only its place tells a plain word from a variable or from prose.
    if name.startswith("-"):
        is_prose = re.search(r"\b(?:the|a|and|or) $", before) or re.match(" [a-z]", after)
        return not match["space"] or not (is_prose or value.isupper())
    if not value[0].isalpha():
        return False
    is_name = re.fullmatch(_NAME_OR_KEYWORD, value)
    if match["sign"] == "=":
        is_listed = re.search(r"(?:[;?&=]|[=\]]\S*[^,] )$", before) or re.match(r"[; ]\w+=", after)
        return bool(name.isupper() or is_listed or not is_name)
    if not _is_whole_line(place) and not match["pair"]:
        return False
    # After a colon, code has a type or a keyword. It would follow a variable with a comma.
    is_yaml = "=" not in (match["sign"] or "") and (name.isupper() or value.islower())
    return not is_name or (is_yaml and len(value) > len("required"))


def _is_words(value: str) -> bool:
    # Random letters also split into words, but into very short ones.
    is_choppy = value.isalpha() and len(re.findall(_WORD, value)) > max(3, len(value) / 3)
    return bool(re.fullmatch(_WORDS, value)) and not is_choppy


def _looks_random(value: str, shortest: int) -> bool:
    return (
        len(value) >= shortest
        and not _is_words(value)
        and bool(re.fullmatch(r"(?=.*[A-Za-z])[!-'*-Z^-z|~]+", value))  # without brackets
        and bool(re.search(r"[0-9]|[A-Za-z]{20}", value))
    )
