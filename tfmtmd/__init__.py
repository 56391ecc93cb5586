"""One sequence tagger for many tasks and domains.

Neither the package nor `Tagger` imports TensorFlow; training and exporting do.
"""

from typing import TYPE_CHECKING, Any

from tfmtmd.errors import UserError

if TYPE_CHECKING:
    from tfmtmd.tagging.tagger import TaggedSpan, Tagger

__all__ = ["TaggedSpan", "Tagger", "UserError"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    if name in ("TaggedSpan", "Tagger"):
        from tfmtmd.tagging import tagger

        return getattr(tagger, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
