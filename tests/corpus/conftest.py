import json
from pathlib import Path

import pytest

from tfmtmd.corpus import formats
from tfmtmd.corpus.diagnostics import ReaderOptions

CASES = Path(__file__).with_name("cases")
"""Model-written files, each in the shape of a real tool's."""


@pytest.fixture
def opened(tmp_path):
    """Reads text, bytes or JSON objects. Returns each sentence's mentions, and counts by name."""

    def opened(content, name="data", **options):
        if isinstance(content, list):
            content = "\n".join(map(json.dumps, content))
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        sentences, diagnostics = formats.read(tmp_path / name, ReaderOptions(**options))
        assert len(diagnostics.warnings()) == len(diagnostics.notices)
        mentions = [[f"{s.text[a:b]}:{label}" for a, b, label in s.spans] for s in sentences]
        return mentions, {notice.name: tally.times for notice, tally in diagnostics.notices.items()}

    return opened
