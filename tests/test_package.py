import subprocess
import sys

from tests.conftest import ROOT


def test_the_commands_import_and_a_model_tags_without_tensorflow():
    code = (
        "import sys; from tfmtmd import Tagger, compare, embed, evaluate, export, info, pack, tag;"
        "from tfmtmd import train, tune;"
        f"assert Tagger.load({str(ROOT / 'tests/stored/v2_char/run')!r}).tag(['ab'])[0];"
        "print(sorted({'tensorflow', 'keras'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"[]"


def test_tagging_lines_does_not_import_the_readers_of_labelled_files():
    code = (
        "import sys; from tfmtmd import tag;"
        f"assert tag.main([{f'--model_dir={ROOT}/tests/stored/v2_char/run'!r}]) == 0;"
        "print('tfmtmd.corpus.formats' in sys.modules)"
    )
    tagged, imported = subprocess.check_output(
        [sys.executable, "-c", code], input=b"ab"
    ).splitlines()
    assert b'"spans"' in tagged
    assert imported == b"False"
