from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Drawing:
    family: str
