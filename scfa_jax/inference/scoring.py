"""A trained model over conversations: clips are encoded once, and turns judged in windows."""

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int
from tqdm import tqdm

from scfa_jax.batch import PAD, Turns
from scfa_jax.conversation import Conversation, Turn, speaker_numbers, turns_in
from scfa_jax.data.dataset import Dataset
from scfa_jax.data.packing import fill_rows, round_up
from scfa_jax.data.plan import judged_of, turns_of
from scfa_jax.data.rows import lay_turns
from scfa_jax.devices import on_cpu, scoring_devices, shardings
from scfa_jax.features.clips import Clip, hearing_order
from scfa_jax.features.frontend import Frontend
from scfa_jax.features.passages import numbered
from scfa_jax.inference.encoding import encode_sound, encode_text, join, select
from scfa_jax.model.scfa import SCFA
from scfa_jax.model.utterances import Utterances
from scfa_jax.pretrained.bert import BertSizes
from scfa_jax.run.folder import Inputs
from scfa_jax.settings import Settings
from scfa_jax.windows import Window, conversation_windows

ATTENDED = 3  # Earlier turns that are named for each prediction.
STEP_TURNS = 128
# These bound the memory, whatever the size of the input.
CLIPS_AT_A_TIME = 128  # And eight times as many for an accelerator, whose calls are larger.
TURNS_AT_A_TIME = 4096


class Judgement(NamedTuple):
    logits: Float[np.ndarray, "turns emotions"]
    turn_logits: Float[np.ndarray, "turns emotions"]  # Without context; 0 if the model has none.
    back: Int[np.ndarray, "turns attended"]  # How far back the most attended earlier turns lie.
    attention: Float[np.ndarray, "turns attended"]  # Their shares; 0 where there is no such turn.


def build_model(settings: Settings, inputs: Inputs) -> SCFA:
    bert = BertSizes(**inputs.bert) if inputs.bert else None
    return SCFA(settings, len(inputs.emotions), len(inputs.vocabulary), bert)


class Scorer:
    """Always in float32: in bfloat16 a turn's probabilities would shift with its neighbours."""

    def __init__(
        self, settings: Settings, inputs: Inputs, frontend: Frontend, weights: Mapping[str, Any]
    ) -> None:
        self.settings, self.frontend, self.emotions = settings, frontend, tuple(inputs.emotions)
        self._model = build_model(settings, inputs)
        self._window = min(settings.data.window_turns, inputs.window_turns)
        variables = {**weights, "constants": inputs.constants}
        self._variables = jax.device_put(variables, shardings(scoring_devices())[0])

    def judge_dataset(self, dataset: Dataset) -> Judgement:
        sound = self.hear(dataset.clips, lambda clips: map(dataset.frames, clips))
        return self.judge(dataset.conversations, sound, dataset.levels)

    def judge(
        self, conversations: Sequence[Conversation], sound: Utterances | None, levels: np.ndarray
    ) -> Judgement:
        """In the conversations' order, which `sound` and `levels` have too."""
        turns = turns_in(conversations)
        speakers = np.concatenate([speaker_numbers(each.turns) for each in conversations])
        windows = self.windows([len(each.turns) for each in conversations])
        count, parts = max(TURNS_AT_A_TIME // self._window, 1), []
        for start in _progress(range(0, len(windows), count), "Judging"):
            group = windows[start : start + count]
            index = turns_of(group)
            text = self.read([[turns[i] for i in window.seen] for window in group])
            heard = sound and select(sound, index)
            judged = self.decide(group, speakers[index], levels[index], text, heard)
            parts.append([part[judged_of(group)] for part in judged])
        return Judgement(*map(np.concatenate, zip(*parts, strict=True)))

    def windows(self, lengths: Sequence[int]) -> list[Window]:
        """The windows to score conversations of these lengths in."""
        sizes, causal = np.zeros(sum(lengths), int), self.settings.model.causal
        return conversation_windows(lengths, sizes, self._window, 1, causal=causal)

    def hear(
        self, clips: Sequence[Clip | None], frames_of: Callable[[list[Clip]], Iterable[Any]]
    ) -> Utterances | None:
        """A result for each entry. `frames_of` is asked for each distinct clip once."""
        if not (ears := self.frontend.ears):
            return None
        ordered = hearing_order(clips)
        # The last entry stands for no clip.
        frames = itertools.chain(frames_of(ordered), [()])
        count, parts = CLIPS_AT_A_TIME * (1 if on_cpu() else 8), []
        for _ in _progress(range(0, len(ordered) + 1, count), "Listening"):
            group = list(itertools.islice(frames, count))
            parts.append(encode_sound(self._model, self._variables, group, ears.format))
        rows: dict[Clip | None, int] = {clip: row for row, clip in enumerate(ordered)}
        return select(join(parts), [rows.get(clip, -1) for clip in clips])

    def read(self, windows: Sequence[Sequence[Turn]], first: int = 0) -> Utterances | None:
        """A result for each turn of each window, from turn `first` on."""
        if not (reader := self.frontend.reader):
            return None
        passages = numbered((reader.passages(turns), len(turns)) for turns in windows)
        needed = [passage for passage in passages if passage.turn.max() >= first]
        encoded = encode_text(self._model, self._variables, needed, sum(map(len, windows)))
        return select(encoded, slice(first, None))

    def decide(
        self,
        windows: Sequence[Window],
        speakers: np.ndarray,
        levels: np.ndarray,
        text: Utterances | None,
        sound: Utterances | None,
    ) -> Judgement:
        """The arguments and the result have a row for each turn that a window sees."""
        lengths = np.array([len(window.seen) for window in windows])
        spans = np.split(np.arange(lengths.sum()), np.cumsum(lengths)[:-1])
        size, parts, order = round_up(self._window, STEP_TURNS), [], []
        for chosen in fill_rows(lengths, size):
            index = np.concatenate([spans[i] for i in chosen])
            step = [windows[i] for i in chosen]
            turns = lay_turns(step, speakers[index], np.full(len(index), PAD), levels[index], size)
            # Padding repeats a turn, and belongs to no conversation.
            padded = np.pad(index, (0, size - len(index)), "edge")
            given = {"text": text, "audio": sound}
            utterances = {name: select(each, padded) for name, each in given.items() if each}
            parts.append(_decide(self._model, self._variables, utterances, turns))
            order.append(np.pad(index, (0, size - len(index)), constant_values=len(speakers)))
        rows = np.argsort(np.concatenate(order), kind="stable")[: len(speakers)]
        return Judgement(*(np.concatenate(part)[rows] for part in zip(*parts, strict=True)))


@functools.partial(jax.jit, static_argnums=0)
def _decide(model: SCFA, variables: Any, utterances: dict[str, Utterances], turns: Turns) -> Any:
    logits, sown = model.apply(
        variables, utterances, turns, method=SCFA.classify, mutable=["attention", "heads"]
    )
    size = len(turns.position)
    alone = (each for each, _ in sown.get("heads", {}).get("turn", ()))
    weights = sum(jax.tree.leaves(sown.get("attention")), jnp.zeros((size, size)))
    shares = weights / jnp.maximum(weights.sum(1, keepdims=True), 1)
    attention, source = jax.lax.top_k(jnp.tril(shares, -1), ATTENDED)
    return logits, sum(alone, jnp.zeros_like(logits)), jnp.arange(size)[:, None] - source, attention


def _progress(parts: range, name: str) -> Iterable[int]:
    return tqdm(parts, name, leave=False, disable=None, delay=1) if len(parts) > 1 else parts
