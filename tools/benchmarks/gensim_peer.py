"""Trains skip-gram in gensim's fastest mode, and prints the seconds that the epochs took.

python gensim_peer.py TOKENS OUTPUT OPTIONS_AS_JSON
"""

import json
import sys
import time

from gensim.models import Word2Vec


def main(tokens: str, output: str, options: str) -> None:
    model = Word2Vec(sg=1, **json.loads(options))
    model.build_vocab(corpus_file=tokens)
    began = time.perf_counter()
    model.train(corpus_file=tokens, total_words=model.corpus_total_words, epochs=model.epochs)
    seconds = time.perf_counter() - began
    model.wv.save_word2vec_format(output, binary=True)
    print(seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
