"""Users' and data sets' images, kept on disk and opened on demand."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL import Image


@dataclass(frozen=True, slots=True)
class ImageFile:
    path: str
    key: str  # SHA-256 of the file's bytes

    def open(self) -> "Image.Image":
        from PIL import Image

        return Image.open(self.path).convert("RGB")
