import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heyaira.continuity.redaction import redact


def made_up(length, alphabet="aB3xY7kQ9"):
    return (alphabet * length)[:length]


JWT = ".".join(["ey" + "J" + made_up(20), "ey" + "J" + made_up(40), made_up(43)])
TOKENS = [
    *[("heyaira-token", f"hy{letter}_" + made_up(43, "aB3-_")) for letter in "akrc"],
    ("github-token", "ghp_" + made_up(36)),
    ("github-token", "github_pat_" + made_up(22) + "_" + made_up(59)),
    ("gitlab-token", "glpat-" + made_up(20)),
    ("openai-key", "sk-" + made_up(48)),
    ("openai-key", "sk-proj-" + made_up(120, "aB3-_")),
    ("anthropic-key", "sk-ant-" + "api03-" + made_up(95, "aB3-_")),
    ("aws-key", "AKIA" + made_up(16, "QW3R7")),
    ("google-key", "AIza" + made_up(35)),
    ("google-token", "ya29." + made_up(90)),
    ("slack-token", "xoxb-" + "1234567890-" + made_up(24)),
    ("stripe-key", "sk_live_" + made_up(24)),
    ("npm-token", "npm_" + made_up(36)),
    ("pypi-token", "pypi-" + "AgEI" + made_up(90)),
    ("huggingface-token", "hf_" + made_up(34)),
    ("sendgrid-key", "SG." + made_up(22) + "." + made_up(43)),
    ("digitalocean-token", "dop_v1_" + made_up(64, "a1f")),
    ("jwt", JWT),
]
BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))
KEY_LINES = [made_up(64, "Mi9+/"), made_up(64), "aB3x=="]
PASSWORD = "hunter" + "2"


@pytest.mark.parametrize(("kind", "token"), TOKENS, ids=[kind for kind, _ in TOKENS])
def test_tokens_are_replaced_wherever_they_stand(kind, token):
    for place in [
        "@",
        "use @.",
        'KEY="@"',
        r"a\n@\n",
        "密钥@。",
        "x%3D@",
        "\x1b[1m@",
        "@ @",
        "k_@",
    ]:
        expected = place.replace("@", f"[redacted {kind}]")
        assert redact(place.replace("@", token)) == (expected, [kind])


@pytest.mark.parametrize("line_break", ["\n", "\r\n", r"\n", r"\\r\\n", "\n    ", " ", "\n> "])
@pytest.mark.parametrize(
    "headers", [[], ["Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,0A", ""]]
)
@pytest.mark.parametrize("ending", [[END], []])
def test_a_private_key_goes_and_the_text_around_it_stays(line_break, headers, ending):
    key = line_break.join([BEGIN, *headers, *KEY_LINES, *ending])
    assert redact(f"Key: {key}\nNext: deploy") == (
        "Key: [redacted private-key]\nNext: deploy",
        ["private-key"],
    )


@pytest.mark.parametrize(
    ("place", "secret", "kind"),
    [
        ("postgresql://app:§@db:5432/app?sslmode=require", PASSWORD, "url-password"),
        ("postgres://app:§@db/app", "p@ss/w#rd9", "url-password"),
        (r"https:\/\/app:§@host", PASSWORD, "url-password"),
        ("Server=db;User Id=app;Password=§;", PASSWORD, "password"),
        ("host=db user=app password=§ port=5432", PASSWORD, "password"),
        ("PGPASSWORD=§ psql", PASSWORD, "password"),
        ("curl -s -u app:§ https://host", PASSWORD, "password"),
        ("X-API-Key: §", made_up(30), "api-key"),
        ("HEYAIRA_SECRET=§", made_up(64, "a1f"), "heyaira-secret"),
        ("redis://:§@cache", "plainword", "url-password"),
        ("https://a@example.com:§@host/a@b", "p@ss:w#rd!", "url-password"),
        ("amqp://app:§@host", "ab/" + made_up(12), "url-password"),
        ("jdbc:postgresql://db/app?user=a&password=§&ssl=true", PASSWORD, "url-password"),
        ("https://§@example.com/a.git", made_up(40, "a1f"), "url-token"),
        ("https://example.com/a?access_token=§&page=2", made_up(30), "url-token"),
        ("https://x-access-token:§@github.com/a/b", "ghs_" + made_up(36), "github-token"),
        ("curl -H 'Authorization: Bearer §' host", made_up(30), "authorization"),
        ('{"authorization": "Basic §"}', made_up(14) + "==", "authorization"),
        (r"{\"Authorization\":\"Bearer §\"}", made_up(30), "authorization"),
        ("Authorization: Bearer §", JWT, "jwt"),
        ("AWS_SECRET_ACCESS_KEY=§", made_up(40, "aB3/+"), "aws-secret"),
        ("AccountName=a;AccountKey=§;", made_up(86) + "==", "azure-key"),
        ("https://hooks.slack.com/services/§", "T01/B02/" + made_up(24), "webhook"),
    ],
)
def test_a_secret_known_by_its_place_goes_and_the_place_stays(place, secret, kind):
    expected = place.replace("§", f"[redacted {kind}]")
    assert redact(place.replace("§", secret)) == (expected, [kind])
    assert redact(expected) == (expected, [])


@pytest.mark.parametrize(
    "text",
    [
        "3d00df06a1b2c3d4e5f60718293a4b5c6d7e8f90 0194a3f2-7c1e-7abc-9def-0123456789ab",
        "git@github.com:a/b.git ssh://git@host:22/a.git https://owner@host/a",
        "https://a-rather-long-organisation-name@dev.azure.com/a",
        "http://localhost:3000/@scope/name http://host:80?mail=a@b.c http://[::1]:80/a@b",
        '{"url":"http://host:8080","mail":"a@b.c"}',
        "postgres://app:${PASSWORD}@db postgres://app:$PASSWORD@db postgres://{user}:{pw}@db",
        "postgres://app:<password>@db postgres://user:password@db postgres://app:***@db",
        "postgres://%s:%s@db https://host/?token=${TOKEN}&api_key=YOUR_API_KEY_HERE",
        "Authorization: Bearer $TOKEN, Authorization: Bearer <token>",
        "Authorization: Bearer authentication is required. Authorization: Bearer ACCESS_TOKEN",
        "['http://localhost:3000','a@b.co'] Authorization: Bearer accessToken",
        "https://ContosoEngineeringOrg@dev.azure.com/a postgres://db:5432/a,b@c",
        "connect(host=host, password=password) PGPASSWORD=$PASSWORD; curl -u user:${TOKEN} host",
        "task-" + made_up(40),
        "sk-learn-is-not-the-name-of-the-scikit-learn-package hf_hub_download npm_config_cache",
        "hya_ is the prefix; password = read_password(); token: str",
        f"A key starts with {BEGIN} and ends with {END}.",
        "-----BEGIN PUBLIC KEY-----\n" + made_up(64) + "\n-----END PUBLIC KEY-----",
    ],
)
def test_ordinary_text_is_untouched(text):
    assert redact(text) == (text, [])


def test_a_key_in_json_leaves_valid_json():
    text = json.dumps({"key": "\n".join([BEGIN, *KEY_LINES, END]), "id": 1})
    assert json.loads(redact(text)[0]) == {"key": "[redacted private-key]", "id": 1}


PIECES = [
    BEGIN,
    END,
    "://",
    "a:",
    "@h",
    " ",
    "\n",
    "?token=",
    "Authorization: Bearer ",
    made_up(24),
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES) | st.sampled_from([token for _, token in TOKENS])))
def test_redacting_twice_changes_nothing(pieces):
    once, _ = redact("".join(pieces))
    assert redact(once) == (once, [])


@pytest.mark.parametrize(
    "unit", ["://a:", "eyJ-", "sk-", BEGIN, BEGIN + "\nComment: ", "authorization: "]
)
def test_long_repetitive_input_ends(unit):
    assert redact(unit * 20_000)[1] == []
