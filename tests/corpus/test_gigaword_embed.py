import gzip

from tests.corpus.test_gigaword import SGML
from tests.vectors.domains import FLAGS
from tfmtmd import embed
from tfmtmd.vectors import read_vectors


def test_embed_trains_on_the_prose(tmp_path):
    (tmp_path / "month.gz").write_bytes(gzip.compress(SGML.encode()))
    flags = [f"--corpus={tmp_path}/month.gz", f"--output={tmp_path}/news.vec", *FLAGS]
    assert embed.main(flags) == 0
    words = set(read_vectors(tmp_path / "news.vec").words)
    assert {"Ferry", "hull"} <= words
    assert not {"DOC", "AMP", "ULVIK", "Editors"} & words
