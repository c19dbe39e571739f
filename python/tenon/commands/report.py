"""What a command has to say, for people and for programs."""

import json
import math
from dataclasses import dataclass
from typing import Any

SCHEMA_VERSION = 1


@dataclass(frozen=True)
class Report:
    text: str
    fields: dict[str, Any]
    passed: bool = True

    def json(self, command: str) -> str:
        document = {"schema_version": SCHEMA_VERSION, "command": command} | self.fields
        return json.dumps(_finite(document), indent=2)


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity: they become null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
