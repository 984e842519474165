"""What configurations and detector descriptions share: strict validation, TOML and display."""

import difflib
import html
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import tomli_w
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from garlic_gpu.errors import ConfigError


class Settings(BaseModel):
    """Immutable and hashable; a name that is not a setting is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _suggest_spelling(cls, values: Any) -> Any:
        for name in values if isinstance(values, Mapping) else ():
            if name not in cls.model_fields:
                close = difflib.get_close_matches(str(name), cls.model_fields, n=1)
                hint = f"did you mean '{close[0]}'?" if close else f"the settings are {', '.join(cls.model_fields)}"
                raise ValueError(f"unknown setting '{name}'; {hint}")
        return values

    @classmethod
    def checked(cls, values: Mapping[str, Any], source: str) -> Self:
        """Validate `values`; `source` says in the error where they came from."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = (
                f"{'.'.join(map(str, fault['loc']))}: {fault['msg'].removeprefix('Value error, ')}".removeprefix(": ")
                for fault in error.errors()
            )
            raise ConfigError(f"{source}: {'; '.join(faults)}") from None

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump(mode="json", exclude_none=True))

    def _repr_html_(self) -> str:
        return f"<b>{type(self).__name__}</b><pre>{html.escape(self.to_toml())}</pre>"


def read_toml(path: str | Path) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).expanduser().read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise ConfigError(f"{path} is not TOML in UTF-8: {error}") from None
