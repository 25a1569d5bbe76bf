"""Times training of the authors' DialogueRNN, in PyTorch. Prints its utterances a second.

    python -m benchmarks.dialogue_rnn conv-emotion/DialogueRNN/model.py manifest.csv

The model comes from declare-lab/conv-emotion. The manifest gives only lengths and speakers.
"""

import argparse
import csv
import runpy
import time
from pathlib import Path

import torch
from torch.nn.utils.rnn import pad_sequence

from scfa_jax.settings import Settings

EMOTIONS = 6


def training_speakers(manifest: Path) -> list[torch.Tensor]:
    """For each training dialogue, its turns' speakers as one-hot rows."""
    dialogues: dict[str, list[str]] = {}
    with manifest.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            if row["split"] == "train":
                dialogues.setdefault(row["conversation"], []).append(row["speaker"])
    return [torch.eye(2)[[int(name == each[0]) for name in each]] for each in dialogues.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--dialogues", type=int, default=3, help="in a step")
    options = parser.parse_args()

    device, width = "cuda" if torch.cuda.is_available() else "cpu", Settings().model.width
    build = runpy.run_path(str(options.model))["BiModel"]
    model = build(width, *[width // 2] * 4, EMOTIONS, context_attention="general").to(device)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    dialogues, size = training_speakers(options.manifest), options.dialogues
    steps = [pad_sequence(dialogues[i : i + size]) for i in range(0, len(dialogues), size)]
    batches = [
        (torch.randn(*each.shape[:2], width).to(device), each.to(device), each.sum(2).T.to(device))
        for each in steps
    ]

    def train(batches: list[tuple[torch.Tensor, torch.Tensor, torch.Tensor]]) -> float:
        start = time.perf_counter()
        for features, speakers, real in batches:
            loss = -(model(features, speakers, real)[0][..., 0].T * real).sum() / real.sum()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        loss.item()  # Waits for the device.
        return time.perf_counter() - start

    train(batches[:2])
    print(sum(map(len, dialogues)) / min(train(batches), train(batches)))


if __name__ == "__main__":
    main()
