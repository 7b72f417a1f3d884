"""The server's settings, from HEYAIRA_* environment variables."""

from pydantic import Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from heyaira.client import origin_of
from heyaira.continuity.errors import HeyAiraError


class Settings(BaseSettings):
    """`heyaira serve` fills in the first three for the embedded database."""

    model_config = SettingsConfigDict(env_prefix="HEYAIRA_", env_ignore_empty=True)

    database_url: str = Field(repr=False)
    secret: str = Field(min_length=16, repr=False)
    public_url: str
    # For each worker.
    database_connections: int = Field(10, ge=1)
    # Seconds that a call may use the database before it is answered `unavailable`.
    database_timeout: float = Field(5, gt=0)

    @field_validator("public_url")
    @classmethod
    def _origin(cls, url: str) -> str:
        try:
            return origin_of(url)
        except HeyAiraError:
            raise ValueError("it must look like https://mcp.example.org") from None


def load_settings() -> Settings:
    try:
        return Settings()  # type: ignore[call-arg]
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        name = f"HEYAIRA_{str(problem['loc'][0]).upper()}"
        raise HeyAiraError("invalid_input", f"{name} is not valid. {problem['msg']}.") from None
