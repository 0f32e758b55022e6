"""Which model plays a role, and where it runs."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Section(BaseModel):
    """A table of a profile. A misspelt name or a wrong type is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class Endpoint(Section):
    """An OpenAI-compatible server."""

    url: str
    server: Literal["openai", "vllm", "sglang", "llama-server", "ollama"]
    key_env: str = ""  # the environment variable that holds this endpoint's key
    concurrency: int = Field(8, ge=1)
    timeout: float = Field(300, gt=0)


class ModelSpec(Section):
    """A Hub checkpoint or a folder; with `endpoint`, the name that the server knows the model by."""

    name: str
    revision: str = "main"
    endpoint: str = ""  # a name under [endpoints]; empty runs the model in this process
    four_bit: bool = False
    min_pixels: int = Field(224 * 224, ge=1)
    max_pixels: int = Field(1280 * 28 * 28, ge=1)
    input_price: float = Field(0, ge=0)  # US dollars per million tokens
    output_price: float = Field(0, ge=0)
