"""Models behind OpenAI-compatible endpoints, and the cap on what they may cost."""

from mmverify_utils.models.served.backend import Served
from mmverify_utils.models.served.budget import Budget

__all__ = ["Budget", "Served"]
