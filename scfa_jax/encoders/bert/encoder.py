"""BERT's pretrained weights and tokenizer, and each dialogue's tokens."""

import functools
from collections.abc import Sequence
from pathlib import Path

from flax import traverse_util

from scfa_jax.conversation import Corpus, Turn
from scfa_jax.data.features import RowFormat, Segment
from scfa_jax.encoders.base import Encoder
from scfa_jax.encoders.bert.module import BertModule
from scfa_jax.encoders.bert.network import BertSizes, load_bert
from scfa_jax.encoders.bert.subwords import Subwords
from scfa_jax.encoders.model_files import TOKENIZER, ModelFiles
from scfa_jax.errors import UserError
from scfa_jax.spec import EncoderState
from scfa_jax.storage.cache import checksum, digest

MAX_TURN_CHARACTERS = 50_000  # About an hour of speech.


class BertEncoder(Encoder):
    module = BertModule
    source_setting = "encoder"
    reads_context = True
    cores_as_devices = "no"  # Each device would hold a copy of the large training state.

    @property
    def row_format(self) -> RowFormat:
        tokens = self.settings.text.window_tokens
        return RowFormat(
            max_length=tokens,
            spare_room=(1.5, 1.5),
            cpu_call=(tokens, 4),
            accelerator_call=(tokens, 16),
        )

    @property
    def sizes(self) -> BertSizes:
        return BertSizes(**self.state.values["sizes"])

    def segments(self, turns: Sequence[Turn]) -> list[Segment]:
        return self._subwords.segments(turns)

    def can_read(self, turn: Turn) -> bool:
        return self._subwords.can_read(turn.text)

    def check(self, turn: Turn) -> None:
        if len(turn.text) > MAX_TURN_CHARACTERS:
            raise UserError(
                f"{turn.origin}: this turn has {len(turn.text):,} characters, and the limit is "
                f"{MAX_TURN_CHARACTERS:,}. Split it into several."
            )

    def fit(self, corpus: Corpus) -> None:
        text = self.settings.text
        sizes, params = load_bert(files := ModelFiles(text.encoder, "text.encoder"))
        path = files.path(TOKENIZER)
        try:
            Subwords(tokenizer := path.read_text(encoding="utf-8"), text.window_tokens)
        except Exception as error:  # The tokenizers library raises nothing more specific.
            raise files.error(f"has a {TOKENIZER} that cannot be used ({error})") from error
        # Embeddings stay frozen: most tokens never meet the corpus, and would drift from the rest.
        tuned = [f"layer_{i}" for i in range(int(text.frozen * sizes.layers), sizes.layers)]
        self.initial_params = {"bert": {name: params[name] for name in tuned}}
        self.state = EncoderState(
            {"tokenizer": tokenizer, "sizes": sizes._asdict()},
            {"bert": {name: part for name, part in params.items() if name not in tuned}},
            digest(tokenizer, checksum(traverse_util.flatten_dict(params, sep="/"))),
        )
        self._check_window()

    def load(self, state: EncoderState, folder: Path) -> None:
        super().load(state, folder)
        self._check_window()

    def _check_window(self) -> None:
        if self.settings.text.window_tokens > self.sizes.positions:
            raise UserError(
                f"{self.settings.text.encoder} reads at most {self.sizes.positions} tokens. "
                "Lower --config.text.window_tokens to that."
            )

    @functools.cached_property
    def _subwords(self) -> Subwords:
        tokens, causal = self.settings.text.window_tokens, self.settings.model.causal
        return Subwords(self.state.values["tokenizer"], tokens, causal=causal)
