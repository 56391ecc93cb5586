"""Measures speed. Each benchmark has a --help of its own.

python tools/benchmark.py speed --model_dir=DIR --input=FILE --dataset=...
python tools/benchmark.py documents --model_dir=DIR --test=FILE --records=1000000
python tools/benchmark.py students --model_dir=DIR --test=FILE --spacy_dir=DIR
python tools/benchmark.py transformer --encoder=NAME --dataset=...
python tools/benchmark.py vectors --corpus=FILE --wordsim=DIR
"""

import sys
from collections.abc import Sequence

from benchmarks import documents, speed, students, transformer, vectors

from tfmtmd.errors import unknown

_BENCHMARKS = {
    "speed": speed.main,
    "documents": documents.main,
    "students": students.main,
    "transformer": transformer.main,
    "vectors": vectors.main,
}


def main(args: Sequence[str]) -> int:
    if not args or args[0] in ("-h", "--help"):
        print(__doc__)
        return 0
    if args[0] in _BENCHMARKS:
        return _BENCHMARKS[args[0]](args[1:])
    if args[0].startswith("-"):
        return speed.main(args)
    print(f"Error: {unknown('benchmark', args[0], _BENCHMARKS)}", file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
