"""Every setting, with its type, its range and the default that all configs share."""

from typing import Annotated, Literal

import pydantic
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

Share = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]


class Section(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class DataSettings(Section):
    corpus: Literal["demo", "iemocap", "meld", "manifest"] = "manifest"
    root: str = ""  # A corpus folder or a manifest file. Empty: the corpus's default place.
    prepared: str = ""  # A folder or gs:// URL where machines share extracted features.
    columns: str = ""  # A manifest's own headings, as in "text=Line,conversation=Season+Scene".
    # Reads a manifest as runs did before 0.4. Rows keep their order, the label 1.0 is not 1, and
    # file names neither join transcripts nor set splits.
    as_written: bool = False
    # What a split that is not given keeps together: a speaker's conversations where the data
    # allows it, only conversations with the same content, or nothing (by their ids, as before 0.4).
    split_by: Literal["speaker", "content", "id"] = "speaker"
    split_seed: Seed = 0
    # Cross-validation, in place of the corpus's splits: so many folds, or one for each group.
    folds: NonNegativeInt = 0
    fold_by: str = ""  # "speaker", IEMOCAP's "session", or a column of the manifest.
    fold: NonNegativeInt = 0  # The one that is tested.
    classes: int = 6  # IEMOCAP's 6-way or 4-way task.
    relabel: bool = False  # IEMOCAP: count 53 undecided turns as happy, as in Table 1.
    # A longer conversation is read in overlapping windows. IEMOCAP's longest fits in one.
    window_turns: PositiveInt = 128
    window_seconds: PositiveFloat = 900.0

    @property
    def is_folded(self) -> bool:
        return bool(self.folds or self.fold_by)


class TextSettings(Section):
    enabled: bool = True
    vectors: str = "hf://stanfordnlp/glove/glove.840B.300d.zip"  # Or a file, or "none".
    common_words: NonNegativeInt = 50_000  # Vectors kept beyond the training set's words.
    dropout: Share = 0.4
    # For learned embeddings. Runs before format 4 had neither.
    split_characters: bool = True  # Each Chinese or Japanese character is a word.
    sort_vocabulary: bool = True  # In order of appearance, it would spell out the first call.
    # With model.pretrained, these apply instead.
    encoder: str = "FacebookAI/roberta-large"  # A hub name or a folder.
    window_tokens: Annotated[int, Field(ge=16)] = 256  # Read in one pass.
    frozen: Share = 0.0  # Of the encoder's layers, from the bottom.
    learning_rate: PositiveFloat = 2e-5  # Of the encoder's top layer.
    rate_decay: Annotated[float, Field(gt=0, le=1)] = 0.5  # The bottom layer's share of that rate.

    @property
    def learns_embeddings(self) -> bool:
        return self.vectors.lower() == "none"

    @property
    def by_characters(self) -> bool:
        """A file of vectors has its own words, which may be longer than a character."""
        return self.split_characters and self.learns_embeddings


class AudioSettings(Section):
    enabled: bool = True
    max_seconds: Annotated[float, Field(ge=0.1)] = 45.0
    # Each clip is heard at one level, and its loudness counts only beside its speaker's others.
    standard_level: bool = True
    channels: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] = (32, 64, 128, 128)
    # In training, each turn gets a random voice and microphone.
    warp: Share = 0.2  # The largest stretch of the mel axis.
    colour: NonNegativeFloat = 1.0  # Deviation of the level and the equaliser, in log power.
    # With model.pretrained, these apply instead.
    encoder: str = "openai/whisper-large-v3-turbo"  # A hub name or a folder.
    normalise: bool = True  # Each layer's vector, over its features.
    dropout: Share = 0.6


class ModelSettings(Section):
    width: Annotated[int, Field(gt=0, multiple_of=2)] = 300
    heads: PositiveInt = 6
    hidden: PositiveInt = 600
    layers: PositiveInt = 1
    dropout: Share = 0.3
    conversation: Literal["scfa", "clstm", "dialogue_rnn", "trmsm", "none"] = "scfa"
    context: bool = True
    speakers: bool = True
    fusion: bool = True
    pretrained: bool = False
    causal: bool = False  # A turn never sees a later one, so it can be judged live.
    own_heads: bool = False  # A classifier for each modality, which judges alone where it must.
    # Additions to the paper; docs/model.md gives the effect of each.
    positions: Literal["relative", "absolute"] = "relative"  # A bias by distance, or sinusoids.
    zero_branches: bool = True  # Residual branches start at zero.
    turn_classifier: bool = True  # It judges each turn alone, and has its own loss.
    smoothing: bool = True  # Of the turn classifier's logits, over the turns around.

    @property
    def smooths(self) -> bool:
        """Smoothing belongs to SCFA's conversation encoder, so a baseline has none."""
        is_scfa = self.conversation == "scfa" and (self.context or self.speakers)
        return is_scfa and self.turn_classifier and self.smoothing


class TrainSettings(Section):
    start_from: str = ""  # A trained run's folder: its model is the start, under new labels.
    epochs: PositiveInt = 100
    patience: PositiveInt = 10  # Epochs without progress on validation.
    stop_on: Literal["loss_and_f1", "loss"] = "loss_and_f1"  # What must have stopped improving.
    batch_turns: PositiveInt = 128  # Turns in a step, over all devices.
    crop_turns: NonNegativeInt = 24  # Training cuts longer conversations up. 0 keeps them whole.
    accumulate: PositiveInt = 1  # Parts that a step is computed in, to need less memory.
    remat: bool = False  # Computes the text encoder's layers again for the gradient, to that end.
    min_steps: PositiveInt = 32  # A small corpus gets smaller steps, so an epoch has this many.
    learning_rate: PositiveFloat = 2e-3
    warmup_steps: NonNegativeInt = 50
    weight_decay: NonNegativeFloat = 0.1
    clip_norm: PositiveFloat = 1.0
    averaging: Share = 0.99  # Decay of the moving average of weights that is scored and kept.
    averaging_span: Annotated[float, Field(gt=0, le=1)] = 0.1  # At most this share of the steps.
    class_balance: Annotated[float, Field(ge=0, le=1)] = 0.4  # Class weight: frequency ** -this.
    label_smoothing: Share = 0.0
    save_minutes: NonNegativeFloat = 10.0  # Between checkpoints within an epoch.
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    parallel: Literal["auto", "jit", "pmap"] = "auto"


class Settings(Section):
    seed: Seed = 0
    data: DataSettings = DataSettings()
    text: TextSettings = TextSettings()
    audio: AudioSettings = AudioSettings()
    model: ModelSettings = ModelSettings()
    train: TrainSettings = TrainSettings()

    @pydantic.model_validator(mode="after")
    def check_together(self) -> "Settings":
        if not (self.text.enabled or self.audio.enabled):
            raise ValueError("text.enabled and audio.enabled are both false; keep one")
        if self.model.width % self.model.heads:
            raise ValueError("model.width must be a multiple of model.heads")
        if self.model.conversation != "scfa" and not (self.model.context and self.model.speakers):
            raise ValueError("model.context and model.speakers belong to SCFA, not to a baseline")
        if self.data.folds == 1 or (self.data.folds and self.data.fold_by):
            raise ValueError("ask for at least 2 folds, or for a group to fold by, but not both")
        if self.data.fold and not self.data.is_folded:
            raise ValueError("data.fold needs data.folds or data.fold_by")
        if self.data.classes not in (4, 6):
            raise ValueError("data.classes must be 4 or 6")
        return self

    def with_data(self, **changes: str | int) -> "Settings":
        return self.model_copy(update={"data": self.data.model_copy(update=changes)})
