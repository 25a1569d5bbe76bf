"""Restores a run's best checkpoint, scores a labelled file, and applies the Flax module itself.

python examples/restore_checkpoint.py runs/manifest calls.csv
"""

import sys

import jax

from scfa_jax import Recognizer


def main(workdir: str, labelled: str) -> None:
    recognizer = Recognizer.load(workdir)
    print(f"Weighted F1: {recognizer.evaluate_file(labelled)['weighted_f1']:.3f}")

    model, variables = recognizer.model, recognizer.variables
    print(f"Parameters: {sum(leaf.size for leaf in jax.tree.leaves(variables['params'])):,}")
    logits = jax.jit(model.apply)(variables, recognizer.batch(recognizer.read(labelled)[0]))
    print("The first conversation:", *(recognizer.emotions[i] for i in logits.argmax(-1)))


if __name__ == "__main__":
    main(*sys.argv[1:])
