import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heyaira.continuity.redaction import redact

RANDOM = ["q7Lm2Xv9" + "Tz4Rb8Kd", "9f3a" * 8, "aB3x/Y7k+Q9z" * 3 + "==", "qLmXvTzRbKdWnPsJhGfY"]
PASSWORDS = [*RANDOM, "hunter" + "2", "Tr0ub4dor&3x", "p@ss!w0rd#1", "48213957", "s3cret-pass-1"]
WORDS = ["swordfish", "correct-horse-battery"]

# Only a literal can stand in these places, so even a plain word is the secret.
LITERAL_PLACES = [
    "DB_PASSWORD=§",
    "export DB_PASS='§' && make run",
    "I set SMTP_PASSWORD_PROD=§, then restarted.",
    "docker run -e MYSQL_PWD=§ app",
    "API_KEY=§ make run",
    "      - JWT_SECRET=§\n      - PORT=80",
    '$env:DB_PASSWORD = "§"',
    "deploy --password=§ --yes",
    "deploy --client-secret § --yes",
    "keytool -storepass § -list",
    "java -Dspring.datasource.password=§ -jar app.jar",
    '{"client_secret": "§", "id": 1}',
    r"{\"password\":\"§\"}",
    '{"name": "DB_PASSWORD", "value": "§"}',
    "db:\n  password: §\n  port: 5432",
    "- name: DB_PASSWORD\n  value: §",
    '[db]\npassword = "§"',
    "[client]\npassword = §\nuser = app",
    "spring.datasource.password=§",
    "<password>§</password>",
    '<add key="ApiKey" value="§"/>',
    '<db user="app" password="§"/>',
    "host=db port=5432 password=§ sslmode=require",
    "Server=db; User Id=app; Password=§; Encrypt=true",
    'psql "password=§ host=db"',
    "kubectl create secret generic db --from-literal=password=§",
    'get(url, auth=("app", "§"))',
    "SLACK_TOKEN=§",
    "Driver=x;Uid=app;Pwd=§;",
    'connect(user="app", password="§")',
    'password: str = "§"',
    'const API_KEY: &str = "§";',
    'dbPassword := "§"',
    'char password[] = "§";',
    "['password' => '§']",
    'os.environ["SECRET_KEY"] = "§"',
    "ALTER USER app WITH PASSWORD '§';",
    "CREATE USER app IDENTIFIED BY '§';",
    "curl -su a:§ https://host",
    "curl -X POST \\\n  --user 'a:§' https://host",
    "mysql -u root -p§ shop",
    "mysqldump -p'§' shop",
    "sshpass -p § ssh -p 22 host",
    "docker login -u app -p § registry",
    'passwordForAdmin = "§"',
    "htpasswd -b -c users app §",
    "htpasswd -nbB -C 10 app § > users",
    "http -a app:§ host/path",
    "npm config set //registry.example.com/:_authToken §",
    "redis-cli -h cache -a § ping",
]
PASSWORD_PLACES = [
    "Use password: § for staging.",
    "**Password:** §",
    "Config(user=app, password=§)",
    "{user: app, password: §}",
    "数据库 password=§。",
    "create user app with password '§';",
    'ConvertTo-SecureString "§" -AsPlainText',
    "echo '§' | docker login -u app --password-stdin",
    "openssl enc -aes-256-cbc -k § -in a",
    "gh secret set DB --body §",
]
TOKEN_PLACES = [
    "STRIPE_KEY=§",
    "token: §",
    "PRIVATE-TOKEN: §",
    "curl -H 'X-Auth-Token: §' host",
    "Ocp-Apim-Subscription-Key: §",
    "Authorization: §",
    "Cookie: sid=§",
    "//registry.example.com/:_authToken=§",
    "vault login --token §",
    "aws configure set aws_secret_access_key §",
    "ENV API_TOKEN §",
    '#define API_KEY "§"',
    "define('DB_PASSWORD', '§');",
    'client.setApiKey("§")',
    "machine host login app password §",
    "secret_key_base: §",
    "api_key: >-\n  §",
    'token = login(password="§")',
    "jdbc:oracle:thin:app/§@db",
    "my key is `API_KEY=§`",
]
MENTIONS = [
    "x-api-key: process.env.KEY",
    "'x-api-key': process.env.ANTHROPIC_API_KEY,",
    "curl -s host && docker run -u 1000:1000 app",
    "curl it, then docker run -u app:staff app",
    "abfss://raw-landing-zone-2024-eu1@account.dfs.core.windows.net/a",
    "connect(host=host, password=pw)",
    "connect(\n    user=user,\n    password=new_password2,\n)",
    "sk-admin-dashboard-layout sk-admin-dashboard-layout-with-sidebar-v2",
    "password = getpass()\nself.password = password\nsecret = config.secret",
    'API_KEY = os.environ["API_KEY"]\nAPI_KEY=os.getenv("API_KEY")',
    "password: str\npassword: Optional[str] = None\napiKey: string;\nsecret: SecretStr",
    "password: ${{ secrets.DB_PASSWORD }}\nDB_PASSWORD=$(cat file)\nAPI_KEY=<your key>\nSECRET=",
    'input("Password: ") + "a"; url = "?password=" + pw + "&a=1"; f"password={pw}"',
    '{"password": "Password", "newPassword": "Enter a new password", "apiKey": ""}',
    'PASSWORD = "password"; API_KEY = "OPENAI_API_KEY"; fields = ("password", "email")',
    "PASSWORD_FILE=/run/secrets/db PWD=/home/app/src2 token_url=https://host/v2/token",
    'max_tokens=4096 token = "identifier" primary_key=id2024abcdef sort_key: created_at',
    "Reset the password: it has expired. The secret: nobody reads it. First pass: 12 files.",
    "Pass --password to sign in, or --password-stdin. The token expires in 3600s.",
    "--- PASS: TestLogin2 (0.01s)\nok: bypass=enabled1",
    "mysql -u root -p shop; docker run --name mysql -p3306:3306 mysql; mkdir -p a",
    'password = pw1\nAPI_KEY=sk-...\npassword: 8-64 characters\n"secret": "1.0.2"',
    "RELEASE_FORCE_TOKEN=github SOURCE_TOKEN=ghp_xxx",
    "MAX_TOKEN=4096 MAX_ACCESS_TOKEN=1000000 OUTPUT_TOKEN=8192",
    'passwordFormat = "bcrypt12"; htpasswd -c users app; htpasswd -nb app $PASSWORD',
    "API_KEY=process.env.KEY\nupdate(SECRET_KEY=config.value)\nPASSWORD=settings.db_password",
    "PASSWORD=YOUR_PASSWORD_HERE\npassword: DB_PASSWORD\npassword: String",
    "if password == other1: pass",
    "permissions:\n  id-token: write\nsecrets: inherit",
    "SECRET_KEY_ID=a1b2c3d4e5 PASSWORD_MIN_LENGTH=12 SECRET_STORE=vault2-prod",
    "Passwort: mindestens 8 Zeichen. The password is incorrect. senha = sha256sum(a)",
    'echo "$TOKEN" | docker login --password-stdin',
    "password: hashedPassword,\nsecret = sha256(data)\nkey: utf8",
]
CASES = [
    *((place, PASSWORDS + WORDS) for place in LITERAL_PLACES),
    *((place, PASSWORDS) for place in PASSWORD_PLACES),
    *((place, RANDOM) for place in TOKEN_PLACES),
]


@pytest.mark.parametrize(("place", "values"), CASES, ids=[place for place, _ in CASES])
def test_an_assigned_secret_goes_and_its_place_stays(place, values):
    for value in values:
        text, kinds = redact(place.replace("§", value))
        assert kinds, value
        assert text == place.replace("§", f"[redacted {kinds[0]}]")
        assert redact(text) == (text, [])


@pytest.mark.parametrize(
    "place",
    [
        "DB_PASSWORD_RO=§",
        "API_KEY_OPENAI: §",
        "SECRET_TOKEN_FOR_CI='§'",
        "Das Passwort: §, danke",
        "пароль=§",
        "密码：§。",
        "The password is §.",
        'dotnet user-secrets set "Db:Main" "§"',
    ],
)
def test_a_value_of_letters_and_digits_goes_wherever_its_name_hints_at_a_secret(place):
    text, kinds = redact(place.replace("§", RANDOM[0]))
    assert text == place.replace("§", f"[redacted {kinds[0]}]")


@pytest.mark.parametrize("value", ["Tiger.Lily", "MY_DOG_REX", "SuperSecret"])
@pytest.mark.parametrize(
    "place", ["PASSWORD=§ make", "password=§", "deploy --password=§", "db:\n  password: §"]
)
def test_an_unquoted_setting_is_a_literal_though_it_reads_as_code(place, value):
    assert redact(place.replace("§", value))[0] == place.replace("§", "[redacted password]")


def test_a_password_need_not_be_ascii():
    assert redact("DB_PASSWORD=pässwörd")[0] == "DB_PASSWORD=[redacted password]"


def test_a_quoted_passphrase_goes_whole():
    assert redact(r'passphrase = "a horse \" staple"')[0] == 'passphrase = "[redacted password]"'


@pytest.mark.parametrize("text", MENTIONS)
def test_a_mention_stays(text):
    assert redact(text) == (text, [])


PIECES = ["password", "API_KEY", "token", "--secret", "mysql -p", "curl -u a:", "://a:", "@h"]
PIECES += [*"=: \n\"',;&()<>", "word", "hunter2", RANDOM[0], "ghp_" + "aB3" * 12]


@settings(derandomize=True, deadline=None, max_examples=1000)
@given(st.lists(st.sampled_from(PIECES), max_size=20))
def test_redacting_twice_changes_nothing(pieces):
    once, _ = redact("".join(pieces))
    assert redact(once) == (once, [])


@pytest.mark.parametrize(
    "unit", ["token=", 'key="', "token=f(", "password ", "curl - ", "key.", "key:"]
)
def test_long_repetitive_input_ends(unit):
    assert redact(unit * 20_000)[1] == []
