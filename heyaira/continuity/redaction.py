"""The secret filter: credentials known by their shape, place or name never reach a store.

A hook runs this on every prompt, so a pattern is compiled only once its marker appears in a text.
Each pattern starts at a literal and either fails within a bounded distance or consumes what it
read, which keeps the time linear on any input. A repeated group is written `(?>(?:…)*)`, because
Python before 3.11.5 gets `(?:…)*+` wrong.
"""

import re
from functools import cache, partial

from heyaira.continuity.assigned_secrets import MARKERS, PLACEHOLDER, assigned_secrets

_SHORTEST_TOKEN = 20
_MOST_PASSES = 4
_ALNUM = "[A-Za-z0-9]"
_BASE64 = "[A-Za-z0-9+/]"
_URL_SAFE = "[A-Za-z0-9_-]"
# A token starts a word, or follows an escape such as \n, %3D or a terminal colour code.
_AT_START = r"(?:(?<![A-Za-z0-9]{0})|(?<=\\[nrt]{0})|(?<=%[0-9A-F]{{2}}{0})|(?<=[\[;0-9][0-9]m{0}))"

# Kind, the literal prefix, and the pattern of the rest.
_TOKENS = (
    ("heyaira-token", "hy", rf"[akrc]_{_URL_SAFE}{{32,}}"),
    ("github-token", "gh", rf"[pousr]_{_ALNUM}{{30,}}"),
    ("github-token", "github_pat_", r"\w{30,}"),
    (
        "gitlab-token",
        "gl",
        rf"(?:pat|dt|rt|ptt|cbt|ft|oas|soat|imt|agent)-{_URL_SAFE}{{20,}}"
        r"(?:\.[0-9a-z]{2}\.[0-9a-z]{9})?",
    ),
    ("anthropic-key", "sk-ant-", rf"{_URL_SAFE}{{24,}}"),
    ("openrouter-key", "sk-or-v1-", rf"{_ALNUM}{{32,}}"),
    ("openai-key", "sk-", rf"(?:proj|svcacct|admin|None)-{_URL_SAFE}{{20,}}|{_ALNUM}{{32,}}"),
    ("aws-key", "AKIA", r"[A-Z0-9]{16}\b"),
    ("aws-key", "ASIA", r"[A-Z0-9]{16}\b"),
    ("google-key", "AIza", rf"{_URL_SAFE}{{35,}}"),
    ("google-token", "ya29.", r"(?:c\.)?[\w-]{30,}"),
    ("google-secret", "GOCSPX-", rf"{_URL_SAFE}{{24,}}"),
    ("slack-token", "xox", r"(?:e\.xox)?[abceoprs]-[0-9][A-Za-z0-9-]{15,}"),
    ("slack-token", "xapp-", r"[0-9]-[A-Za-z0-9-]{20,}"),
    ("stripe-key", "sk_", rf"(?:live|test)_{_ALNUM}{{16,}}"),
    ("stripe-key", "rk_", rf"(?:live|test)_{_ALNUM}{{16,}}"),
    ("stripe-key", "whsec_", r"[A-Za-z0-9+/]{24,}=*"),
    ("npm-token", "npm_", rf"{_ALNUM}{{36,}}"),
    ("pypi-token", "pypi-Ag", rf"{_URL_SAFE}{{40,}}"),
    ("huggingface-token", "hf_", rf"{_ALNUM}{{30,}}"),
    ("docker-token", "dckr_", rf"[po]at_{_URL_SAFE}{{20,}}"),
    ("rubygems-token", "rubygems_", r"[0-9a-f]{48,}"),
    ("sendgrid-key", "SG.", rf"{_URL_SAFE}{{20,24}}\.{_URL_SAFE}{{39,}}"),
    ("digitalocean-token", "do", r"[por]_v1_[0-9a-f]{64,}"),
    ("shopify-token", "shp", r"(?:at|ca|pa|ss)_[0-9a-fA-F]{32,}"),
    ("databricks-token", "dapi", r"[0-9a-f]{32,}"),
    ("atlassian-token", "ATATT3", r"[\w=-]{40,}"),
    ("linear-key", "lin_api_", rf"{_ALNUM}{{32,}}"),
    ("notion-token", "ntn_", rf"{_ALNUM}{{40,}}"),
    ("groq-key", "gsk_", rf"{_ALNUM}{{40,}}"),
    ("xai-key", "xai-", rf"{_ALNUM}{{40,}}"),
    ("perplexity-key", "pplx-", rf"{_ALNUM}{{40,}}"),
    ("replicate-token", "r8_", rf"{_ALNUM}{{35,}}"),
    ("supabase-key", "sb", rf"p_[0-9a-f]{{40,}}|_secret_{_URL_SAFE}{{24,}}"),
    ("sentry-token", "sntry", r"[su]_[\w+/=]{40,}"),
    ("grafana-token", "glsa_", r"\w{32,}"),
    ("vault-token", "hv", rf"[sb]\.{_ALNUM}{_URL_SAFE}{{23,}}"),
    ("tailscale-key", "tskey-", r"[a-z]{3,8}-[A-Za-z0-9-]{24,}"),
    ("private-key", "AGE-SECRET-KEY-1", r"[A-Z0-9]{50,}"),
    (
        "jwt",
        "eyJ",
        rf"(?>(?:(?!eyJ){_URL_SAFE}){{8,}})\.{_URL_SAFE}{{8,}}+(?:\.{_URL_SAFE}{{8,}}){{0,3}}",
    ),
)

_LINE_BREAK = r"(?:[\r\n]|\\{1,4}[rn])"
_KEY_HEADER = (
    r"(?:(?:Proc-Type|DEK-Info): [\w,-]{1,80}|(?:Version|Comment): (?:(?!--)[^\r\n\\]){0,100})"
)
_KEY_LABEL = r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
# The body is base64 lines, which may be indented, quoted or commented out. Where no END line
# follows, the key stops with those lines, so that the text after it is kept.
_KEY_GAP = rf"""(?>(?:{_LINE_BREAK}|[\s"',>#*]|[+-](?=\s)|//(?=\s))*)"""
_PRIVATE_KEY = (
    rf"(?P<secret>-----BEGIN {_KEY_LABEL}(?:"
    rf"(?=[^-]{{0,40}}?{_BASE64}{{16}}|{_LINE_BREAK}{_KEY_GAP}[\w-]|{_KEY_GAP}{_KEY_HEADER})"
    rf"(?>(?:[^-]++|-(?!----))*)-?-----END {_KEY_LABEL}"
    rf"|(?>(?:{_KEY_GAP}{_KEY_HEADER})*)(?>(?:{_KEY_GAP}(?>(?:[A-Za-z0-9+/=]|\\/){{16,}}))+)"
    rf"(?:{_KEY_GAP}{_BASE64}{{1,15}}=*(?:\Z|(?<==)))?))"
)
_SEPARATOR = r"""\\?["'`]?\]?[ \t]{0,8}(?:=>|[:=,])[ \t]{0,8}\\?["'`]?"""

_FLAGS = r"(?>(?:-\w+ (?:\d+ )?){1,6})"
# A program, and its option that takes a password though its name does not say so.
_PASSWORD_OPTIONS = (
    (
        "curl",
        r"""(?:-[A-Za-z]{0,6}[uU] ?|--(?:proxy-)?user[ =])["']?(?![0-9]+:)[\w.@\\-]{1,80}+:""",
    ),
    ("http", r"""(?:-a |--auth[ =])["']?[\w.@-]{1,80}+:"""),
    (
        "htpasswd",
        rf"(?<=htpasswd )(?=(?:-\w+ )*-\w*b)(?:(?=(?:-\w+ )*-\w*n){_FLAGS}|{_FLAGS}\S+ )\S+ ",
    ),
    ("mysql", "-p"),
    ("mariadb", "-p"),
    ("mongo", "-p "),
    ("sshpass", "(?<=sshpass )-p ?"),
    (" login", "-p "),
    ("redis-cli", "-a "),
    ("sqlcmd", "-P ?"),
    ("zip", "-P "),
    ("ldap", "-w "),
    ("openssl", "-k "),
    ("gh secret", "(?:-b|--body)[ =]"),
)
# The rest of the program's name, and arguments up to the end of its command.
_ARGUMENTS = r"""[a-z]{0,8}(?= )(?:(?!docker )[^\n;|&`]|\\\n|&(?=\w)|;(?=\S)){0,400}?(?<= )"""
# Ports and numeric ids are no passwords.
_OPTION_VALUE = (
    r"""["']?(?![0-9.]{1,15}:|(?<= )[0-9]{1,5}\b|-)"""
    r"""(?P<secret>\[redacted [\w-]+\]|(?<=')[^'\n]++(?=')|(?<=")[^"\n]++(?=")|[^\s"'`\[<;]++)"""
)

# A value with a letter and a digit, which no word of any language is, nor a call or a path.
_MIXED = (
    r"""(?=[^\s"'`]{0,80}?[0-9])(?=[^\s"'`]{0,80}?[A-Za-z])"""
    r"""(?P<secret>(?![$/.~-])(?>(?:(?![.,:]+(?:\s|$))[!#-&*-:=?-Z^_a-z~]){8,}))(?![(\[])"""
)
_OTHER_WORDS_FOR_PASSWORD = (
    *("passwort", "kennwort", "wachtwoord", "lösenord", "mot de passe", "contraseña", "senha"),
    *("heslo", "hasło", "şifre", "пароль", "密码", "密碼", "パスワード", "비밀번호"),
)
# Last words of a variable that only tells of a secret. A KEY is left to `assigned_secrets`.
_ABOUT = r"ID|NAME|FILE|PATH|DIR|UR[LI]|ARN|HOST|ENDPOINT|TYPE|ALG\w*|VERSION|HEADER|PREFIX|KEY"

# Kind, markers that must all appear (in lower case, without underscores), and a pattern whose
# group `secret` is known only by what surrounds it.
_CONTEXTS = (
    ("private-key", ("-----begin", "private key"), _PRIVATE_KEY),
    (
        "authorization",
        ("authorization",),
        rf"(?i:authorization{_SEPARATOR}(?:bearer|basic|token|bot|(?:api-?)?key) {{1,8}})"
        r"(?P<secret>[\w.~+/-]{8,}+=*+)(?![(\[])",
    ),
    (
        "webhook",
        ("hooks.slack.com/",),
        r"hooks\.slack\.com/(?:services|workflows|triggers)/(?P<secret>[A-Za-z0-9/]{30,})",
    ),
    (
        "webhook",
        ("/api/webhooks/",),
        r"discord(?:app)?\.com/api/webhooks/[0-9]{1,24}/(?P<secret>[\w-]{40,})",
    ),
    (
        "url-password",
        ("://", "@"),
        # These URLs have no @ after the host, so a password may hold anything, an @ included.
        r"(?:postgres(?:ql)?|mysql|mariadb|mongodb|rediss?|amqps?|mssql)(?:\+\w{1,12})?://"
        r"""[^\s:/@]{0,100}+:(?![0-9]{1,5}\b[^@]|(?i:port)/)(?P<secret>[^\s"'`<>]{1,200})@"""
        r"(?=[\w\[$<{/])",
    ),
    *(
        ("password", (program, " -"), rf"{program}{_ARGUMENTS}{option}{_OPTION_VALUE}")
        for program, option in _PASSWORD_OPTIONS
    ),
    *(
        ("password", (word,), rf"""(?i:{word})["']? ?[:=：] ?["']?{_MIXED}""")
        for word in _OTHER_WORDS_FOR_PASSWORD
    ),
    ("password", ("password is ",), rf"""(?i:password is) ["'`]?{_MIXED}"""),
    ("password", ("with password '",), r"(?i:with password) '(?P<secret>[^'\n]++)'"),
    *(
        (
            kind,
            (word.lower().replace("_", ""),),
            rf"""{word}(?>(?:_(?!(?:{_ABOUT})\b)[A-Z0-9]{{1,20}}){{1,4}})["']? ?[:=] ?["']?"""
            rf"(?!\w+://|[a-z0-9]+[-_.][a-z]){_MIXED}",
        )
        for kind, word in (("password", "PASSWORD"), ("secret", "SECRET"), ("api-key", "API_KEY"))
    ),
    ("secret", ("user-secrets set",), rf"""user-secrets set \S{{1,100}}+ ["']?{_MIXED}"""),
    (
        "password",
        ("securestring", "-asplaintext"),
        r"""-SecureString (?:-String )?["'](?P<secret>[^"'\n]{1,200}+)["']""",
    ),
    (
        "password",
        ("echo ", "|"),
        r"""echo ["']?(?P<secret>[^\s"'|]{1,200}+)["']? ?\| ?"""
        r"(?:sudo -S|[^\n|;&]{0,200}?--password-stdin)",
    ),
    ("url-password", ("jdbc:oracle",), r"jdbc:oracle:\w{1,8}:\w{1,80}/(?P<secret>[^\s@]{1,80}+)@"),
    (
        "password",
        ("identified ",),
        r"(?:IDENTIFIED|' identified) (?i:(?:with \w{1,40} )?by) '(?P<secret>[^'\n]++)'",
    ),
    (
        "password",
        ("auth", "("),
        r"""(?:auth ?= ?|BasicAuth)\(["'][\w.@-]{1,80}+["'], ?["'](?P<secret>[^\s"']++)["']\)""",
    ),
    (
        "cookie",
        ("cookie:",),
        r"(?i:cookie): [\w.-]{1,60}+="
        r"(?P<secret>[\w%.+/=:-]{16,}+(?>(?:; [\w.-]++=[\w%.+/=:-]++)*))",
    ),
    (
        "url-password",
        ("/", "@"),
        # After the colon may come a port, and after the @ an image's digest.
        r""":(?://|\\/\\/)[^\s:/?#"<>\[\]\\]*+:(?![0-9]{1,5}[/?,')\]`]|(?i:port)/)"""
        r"""(?P<secret>[^\s/"<>\\]+|[\w+=/]{8,128})@(?!sha256:)(?=[\w\[$<{/])""",
    ),
    ("url-token", ("://", "@"), r"https?://(?P<secret>[\w-]{20,}+)(?::(?:x-oauth-basic)?)?@"),
    (
        "url-token",
        ("://", "sig"),
        r"[?&](?i:sig|x-(?:amz|goog)-signature)=(?P<secret>[\w%.~+/=-]{12,}+)",
    ),
)

_WORDS = r"[A-Z]?[a-z]{1,15}(?:(?:[_.-](?:[a-z]{1,15}|v?[0-9]{1,2}))*|(?:[A-Z][a-z]{2,15}){1,2})\.?"


def redact(text: str) -> tuple[str, list[str]]:
    """The text with each credential replaced by `[redacted KIND]`, and the distinct kinds found."""
    kinds: list[str] = []
    # One match can hide the start of another, so a text that changed is read again.
    for _ in range(_MOST_PASSES):
        before, text = text, _redact_once(text, kinds)
        if text == before:
            break
    return text, list(dict.fromkeys(kinds))


def _redact_once(text: str, kinds: list[str]) -> str:
    long_words = " ".join([word for word in text.split() if len(word) >= _SHORTEST_TOKEN])
    for kind, prefix, rest in _TOKENS if long_words else ():
        if prefix in long_words:
            text = _token_pattern(prefix, rest).sub(partial(_replace_secret, kind, kinds), text)
    lowered = text.lower().replace("_", "")
    for kind, markers, pattern in _CONTEXTS:
        if markers[0] in lowered and all(marker in lowered for marker in markers[1:]):
            text = re.sub(pattern, partial(_replace_secret, kind, kinds), text)
    if any(marker in lowered for marker in MARKERS):
        pieces, at = [], 0
        for start, end, kind in assigned_secrets(text):
            pieces += [text[at:start], f"[redacted {kind}]"]
            kinds.append(kind)
            at = end
        text = "".join([*pieces, text[at:]])
    return text


@cache
def _token_pattern(prefix: str, rest: str) -> re.Pattern[str]:
    literal = re.escape(prefix)
    return re.compile(f"(?P<secret>{literal}{_AT_START.format(literal)}(?:{rest}))", re.ASCII)


def _replace_secret(kind: str, kinds: list[str], match: re.Match[str]) -> str:
    secret = match["secret"]
    # A password may be a plain word; a token never is.
    if re.fullmatch(PLACEHOLDER, secret) or (
        not kind.endswith("password") and re.fullmatch(_WORDS, secret)
    ):
        return match[0]
    kinds.append(kind)
    before, after = match.start("secret") - match.start(), match.end("secret") - match.start()
    return f"{match[0][:before]}[redacted {kind}]{match[0][after:]}"
