"""One sequence tagger for many tasks and domains.

Importing the package does not import TensorFlow; the first use of `Tagger` does.
"""

from typing import TYPE_CHECKING, Any

from tfmtmd.errors import UserError

if TYPE_CHECKING:
    from tfmtmd.model.tagger import TaggedSpan, Tagger

__all__ = ["TaggedSpan", "Tagger", "UserError"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    if name in ("TaggedSpan", "Tagger"):
        from tfmtmd.model import tagger

        return getattr(tagger, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
