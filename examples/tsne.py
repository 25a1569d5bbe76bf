"""Plots the embeddings of a file's turns with t-SNE, coloured by their labels. Needs matplotlib.

python examples/tsne.py runs/manifest calls.csv tsne.png
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from scfa_jax import Recognizer


def main(workdir: str, transcript: str, picture: str) -> None:
    recognizer = Recognizer.load(workdir)
    conversations = recognizer.read(transcript)
    embeddings = recognizer.embed(conversations).embeddings
    points = TSNE(perplexity=min(30, len(embeddings) / 3), random_state=0).fit_transform(embeddings)

    labels = np.array([turn.emotion or "unlabelled" for turns in conversations for turn in turns])
    figure = Figure(figsize=(7, 6), layout="constrained")
    axes = figure.subplots()
    for label in np.unique(labels):
        axes.scatter(*points[labels == label].T, s=8, label=label)
    axes.set_axis_off()
    axes.legend()
    figure.savefig(picture, dpi=150)


if __name__ == "__main__":
    main(*sys.argv[1:])
