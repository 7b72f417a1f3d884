from pathlib import Path

from heyaira.settings import Settings, load_settings
from tests.support import SECRET

COMPOSE = (Path(__file__).parents[2] / "compose.yaml").read_text()


def test_compose_passes_every_optional_setting_and_an_empty_one_is_the_default(monkeypatch):
    monkeypatch.setenv("HEYAIRA_DATABASE_URL", "postgresql://database/heyaira")
    monkeypatch.setenv("HEYAIRA_PUBLIC_URL", "https://mcp.example.org")
    monkeypatch.setenv("HEYAIRA_SECRET", SECRET)
    defaults = load_settings()
    for name, field in Settings.model_fields.items():
        if not field.is_required():
            variable = f"HEYAIRA_{name.upper()}"
            assert f"{variable}: ${{{variable}:-}}" in COMPOSE
            monkeypatch.setenv(variable, "")
    assert load_settings() == defaults
