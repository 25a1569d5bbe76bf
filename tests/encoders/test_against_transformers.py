"""The ports against the originals, in float32. `-m real_weights` downloads the published models."""

import jax
import numpy as np
import pytest

from scfa_jax.conversation import Turn
from scfa_jax.encoders.bert.network import Bert, load_bert
from scfa_jax.encoders.bert.subwords import Subwords
from scfa_jax.encoders.model_files import TOKENIZER, ModelFiles
from scfa_jax.encoders.whisper.log_mel import whisper_mel
from scfa_jax.encoders.whisper.network import Whisper, convert_whisper, read_whisper
from tests.tiny_encoders import write_bert, write_whisper
from tests.trees import tone

REASON = "`make reference` installs PyTorch and transformers"
torch = pytest.importorskip("torch", reason=REASON)
transformers = pytest.importorskip("transformers", reason=REASON)


def real(*names):
    return [pytest.param(name, marks=pytest.mark.real_weights) for name in names]


def check(name, ours, theirs):
    error = np.abs(ours - theirs).max()
    print(f"{name}: largest difference {error:.1e}")
    assert error < (1e-3 if "/" in name else 1e-4)


@pytest.mark.parametrize(
    "name",
    [
        *("bert", "roberta", "xlm-roberta"),
        *real("FacebookAI/roberta-base", "FacebookAI/roberta-large", "FacebookAI/xlm-roberta-base"),
        *real("distilbert/distilroberta-base", "google-bert/bert-base-uncased"),
    ],
)
def test_two_dialogues_packed_in_a_row_equal_two_passes_of_the_original(name, tmp_path):
    source = name if "/" in name else str(write_bert(tmp_path / name, name))
    files = ModelFiles(source, "text.encoder")
    sizes, params = load_bert(files)
    reader = Subwords(files.path(TOKENIZER).read_text(encoding="utf-8"), 64)
    talks = [["the kettle is gone", "never again", "lovely"], ["is the kettle lovely"]]
    turns = [[Turn(speaker=text, text=text) for text in talk] for talk in talks]
    passages = [reader.segments(talk)[0].values for talk in turns]
    columns = [np.stack([ids, np.arange(len(ids)), 0 * ids + i]) for i, ids in enumerate(passages)]
    ours, _ = jax.jit(Bert(sizes).apply)({"params": params}, *np.hstack(columns)[:, None])
    original = transformers.AutoModel.from_pretrained(source, dtype=torch.float32).eval()
    with torch.no_grad():
        theirs = [original(torch.tensor(ids[None])).last_hidden_state for ids in passages]
    check(name, ours, torch.cat(theirs, 1).numpy())


@pytest.mark.parametrize(
    "name",
    [
        "whisper",
        *real("openai/whisper-tiny", "openai/whisper-small", "openai/whisper-large-v3-turbo"),
    ],
)
def test_whisper_on_a_padded_clip_equals_the_original_on_the_clip_alone(name, tmp_path):
    source = name if "/" in name else str(write_whisper(tmp_path / name))
    sizes, variables = convert_whisper(*read_whisper(ModelFiles(source, "audio.encoder")))
    sound = tone(0.75, 16_000) * tone(0.75, 16_000, 3, 2)
    sound += np.random.default_rng(0).normal(0, 0.002, len(sound)).astype(np.float32)
    extractor = transformers.WhisperFeatureExtractor(sizes.mels)
    features = extractor(sound, sampling_rate=16_000, padding=False).input_features[0]
    log_mel = whisper_mel(sound, sizes.mels)
    check(f"{name}, log-Mel", log_mel, features.T)

    padded = np.pad(log_mel, ((0, 25), (0, 0)), constant_values=9)
    ours = jax.jit(Whisper(sizes).apply)(variables, padded[None], np.array([75]))
    original = transformers.WhisperModel.from_pretrained(source, dtype=torch.float32).encoder.eval()
    # The original insists on its full length, so it is given a table of positions that just fits.
    table = original.embed_positions.weight[:38]
    original.embed_positions = torch.nn.Embedding.from_pretrained(table)
    original.config.max_source_positions = 38
    with torch.no_grad():
        even = torch.tensor(np.pad(log_mel, ((0, 1), (0, 0))).T[None], dtype=torch.float32)
        original.conv1.register_forward_hook(lambda _, __, y: y * (torch.arange(76) < 75))
        theirs = torch.stack(original(even, output_hidden_states=True).hidden_states).numpy()
    check(name, ours[-1, :, :38], theirs[-1])
    # Inner layers hold a few values in the hundreds, so each layer is measured by its own spread.
    spread = theirs.std((1, 2, 3), keepdims=True)
    check(f"{name}, every layer", ours[:, :, :38] / spread, theirs / spread)
