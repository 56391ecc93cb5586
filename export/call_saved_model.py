"""Tags text with an export, using TensorFlow alone. A start for a program of your own.

python export/call_saved_model.py OUT/1 TEXT [TEXT ...]
"""

import sys

import tensorflow as tf


def main(version_dir: str, *texts: str) -> None:
    model = tf.saved_model.load(version_dir)
    answer = model.signatures["serving_default"](text=tf.constant(texts))
    tasks = sorted(name.removesuffix("_count") for name in answer if name.endswith("_count"))
    for row, text in enumerate(texts):
        for task in tasks:
            count = int(answer[f"{task}_count"][row])
            fields = (
                answer[f"{task}_{name}"][row, :count].numpy()
                for name in ("start", "end", "label", "score")
            )
            for start, end, label, score in zip(*fields, strict=True):
                print(row, task, text[start:end], label.decode(), f"{score:.3f}", sep="\t")


if __name__ == "__main__":
    main(*sys.argv[1:])
