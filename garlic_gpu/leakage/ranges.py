"""Ranges of energy and angle, as users give them."""

import math
from numbers import Real
from typing import Any

from garlic_gpu.errors import ConfigError

Spread = float | tuple[float, float] | str


def parse_range(value: Any, name: str) -> tuple[float, float] | None:
    """(low, high) in GeV or rad, from a number, a pair, or text such as `50`, `20:300` or `0:50deg`."""
    if value is None:
        return None
    units = {"gev": 1.0} if name == "energy" else {"deg": math.pi / 180, "rad": 1.0}
    scale, ends = 1.0, [value] if isinstance(value, Real) else value
    if isinstance(value, str):
        text = value.strip().lower()
        unit = next((unit for unit in units if text.endswith(unit)), "")
        scale, ends = units.get(unit, 1.0), [end.strip().removesuffix(unit) for end in text.split(":")]
    try:
        numbers = [float(end) * scale for end in ends]
    except (TypeError, ValueError):
        numbers = []
    if len(numbers) not in (1, 2) or not all(map(math.isfinite, numbers)) or numbers[0] > numbers[-1]:
        example = "50 or 20:300, in GeV" if name == "energy" else "0.5, 0:0.8 or 0:50deg"
        raise ConfigError(f"{name} is {value!r}; give a value or a rising range, such as {example}")
    return numbers[0], numbers[-1]
