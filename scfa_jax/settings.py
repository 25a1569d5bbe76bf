"""Every setting, with its type, its range and the default that all configs share.

`scfa --help` prints each one with its docstring.
"""

from typing import Annotated, Literal

import pydantic
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from scfa_jax.conversation import MODALITIES

Fraction = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]


class Section(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )


class DataSettings(Section):
    corpus: Literal["demo", "iemocap", "meld", "dailydialog", "manifest"] = "manifest"
    """demo, iemocap, meld, dailydialog, or manifest for your own data."""
    root: str = ""
    """A corpus folder or a manifest file. If empty, the corpus's default place."""
    prepared: str = ""
    """A folder or gs:// URL where machines share extracted features."""
    columns: str = ""
    """A manifest's own headings, as in text=Line,conversation=Season+Scene."""
    as_written: bool = False
    """Read a manifest as runs did before 0.4. Rows keep their order, the label 1.0 is not 1, and
    file names neither join transcripts nor set splits."""
    split_by: Literal["speaker", "content", "id"] = "speaker"
    """What chosen splits keep together: each speaker's conversations where the data allows it
    (speaker), only conversations with the same content (content), or nothing (id)."""
    split_seed: Seed = 0
    """The seed of chosen splits and of folds."""
    folds: NonNegativeInt = 0
    """Cross-validate with so many folds, in place of the corpus's splits."""
    fold_by: str = ""
    """Make a fold of each speaker, each IEMOCAP session, or each value of a manifest's column."""
    fold: NonNegativeInt = 0
    """The fold that is tested."""
    classes: int = 6
    """IEMOCAP's 6-way or 4-way task."""
    relabel: bool = False
    """Count 53 of IEMOCAP's undecided turns as happy, as the paper's Table 1 does."""
    window_turns: PositiveInt = 128
    """A longer conversation is read in overlapping windows. IEMOCAP's longest fits in one."""
    window_seconds: PositiveFloat = 900.0
    """The most sound in a window during training."""

    @property
    def is_folded(self) -> bool:
        return bool(self.folds or self.fold_by)


class ModalitySettings(Section):
    enabled: bool = True
    """Whether the model uses this modality."""
    kind: str = ""
    features: str = ""
    """Precomputed vectors by turn id, as a .npz or .safetensors file or a folder of ID.npy.
    Setting this selects the precomputed kind."""
    feature_dropout: Fraction = 0.3
    """precomputed: dropout in the network over the vectors."""


class TextSettings(ModalitySettings):
    kind: str = "glove_gru"
    """The utterance encoder: glove_gru, bert, precomputed, or a class in `code`."""
    vectors: str = "hf://stanfordnlp/glove/glove.840B.300d.zip"
    """glove_gru: a file of word vectors, or none to learn embeddings."""
    common_words: NonNegativeInt = 50_000
    """glove_gru: how many vectors are kept beyond those of the training set's words."""
    dropout: Fraction = 0.4
    """glove_gru: dropout of the word vectors."""
    split_characters: bool = True
    """glove_gru with learned embeddings: each Chinese or Japanese character is a word."""
    sort_vocabulary: bool = True
    """glove_gru with learned embeddings: sort the words, or they would spell out the first call."""
    encoder: str = "FacebookAI/roberta-large"
    """bert: a name on the Hugging Face hub, or a folder."""
    window_tokens: Annotated[int, Field(ge=16)] = 256
    """bert: how many tokens are read in one pass."""
    frozen: Fraction = 0.0
    """bert: the fraction of layers, from the bottom, that are not trained."""
    learning_rate: PositiveFloat = 2e-5
    """bert: the learning rate of the top layer."""
    rate_decay: Annotated[float, Field(gt=0, le=1)] = 0.5
    """bert: the bottom layer's learning rate, as a fraction of the top layer's."""


class AudioSettings(ModalitySettings):
    kind: str = "mel_cnn"
    """The utterance encoder: mel_cnn, whisper, precomputed, or a class in `code`."""
    max_seconds: Annotated[float, Field(ge=0.1)] = 45.0
    """A longer turn is cut to this length."""
    standard_level: bool = True
    """Bring each clip to one level. Its loudness then counts only beside its speaker's others."""
    channels: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] = (32, 64, 128, 128)
    """mel_cnn: the widths of the four blocks."""
    scoring_precision: Literal["bfloat16", "float32"] = "bfloat16"
    """mel_cnn: what the convolutions' inputs are rounded to in scoring, on every machine."""
    warp: Fraction = 0.2
    """mel_cnn: the largest random stretch of the mel axis in training."""
    colour: NonNegativeFloat = 1.0
    """mel_cnn: the deviation of the random level and equaliser in training, in log power."""
    encoder: str = "openai/whisper-large-v3-turbo"
    """whisper: a name on the Hugging Face hub, or a folder."""
    normalise: bool = True
    """whisper: standardise each layer's vector over its features."""
    dropout: Fraction = 0.6
    """whisper: dropout of the mix of layers."""


class ModelSettings(Section):
    width: Annotated[int, Field(gt=0, multiple_of=2)] = 300
    """The size of a turn's vector."""
    heads: PositiveInt = 6
    """Attention heads."""
    hidden: PositiveInt = 600
    """The size of the feed-forward network (eq. 10)."""
    layers: PositiveInt = 1
    """Layers of the conversation encoder."""
    dropout: Fraction = 0.3
    """Dropout above the utterance encoders."""
    conversation: str = "scfa"
    """The conversation encoder: scfa, clstm, dialogue_rnn, iein, bieru, trmsm, mm_dfn, none, or a
    class in `code`."""
    context: bool = True
    """SCFA's attention over all turns (eq. 6)."""
    speakers: bool = True
    """SCFA's attention by speaker (eq. 7-8)."""
    fusion: bool = True
    """Cross-modal attention (eq. 12-15)."""
    causal: bool = False
    """A turn never sees a later one, so it can be labelled live."""
    own_heads: bool = False
    """Give each modality a classifier, which labels the turns that lack the other modality."""
    # Additions to the paper; docs/model.md gives the effect of each.
    positions: Literal["relative", "absolute"] = "relative"
    """Bias attention by distance (relative), or add sinusoids (absolute)."""
    zero_branches: bool = True
    """Residual branches start at zero."""
    turn_classifier: bool = True
    """Add a classifier that sees each turn alone, and has its own loss."""
    smoothing: bool = True
    """Smooth the turn classifier's logits over the turns around."""

    @property
    def smooths(self) -> bool:
        """Whether smoothing applies. It is part of SCFA's conversation encoder, and no other's."""
        is_scfa = self.conversation == "scfa" and (self.context or self.speakers)
        return is_scfa and self.turn_classifier and self.smoothing


class TrainSettings(Section):
    start_from: str = ""
    """A trained run's folder. Training starts from its model, and the labels may be new."""
    epochs: PositiveInt = 100
    """The most epochs."""
    max_steps: NonNegativeInt = 0
    """The most steps. The last epoch is cut short, and validated as any other. 0 sets no limit."""
    choose_by: Literal["weighted_f1", "micro_f1_without_neutral"] = "weighted_f1"
    """The validation F1 that chooses the best epoch: weighted_f1 or micro_f1_without_neutral."""
    patience: PositiveInt = 10
    """Stop after so many epochs without progress on validation."""
    stop_on: Literal["loss_and_f1", "loss"] = "loss_and_f1"
    """What must have stopped improving: loss_and_f1, or loss."""
    loss: str = "cross_entropy"
    """cross_entropy (eq. 19), or a function in `code`."""
    batch_turns: PositiveInt = 128
    """Turns in a step, over all devices."""
    crop_turns: NonNegativeInt = 24
    """Training cuts longer conversations into parts of at most this length. 0 keeps them whole."""
    accumulate: PositiveInt = 1
    """Compute a step in so many parts, to need less memory."""
    remat: bool = False
    """Compute BERT's layers again for the gradient, to need less memory."""
    min_steps: PositiveInt = 32
    """A small corpus gets smaller steps, so that an epoch has at least this many."""
    learning_rate: PositiveFloat = 2e-3
    """AdamW's learning rate."""
    conversation_rate: PositiveFloat = 0.1
    """The conversation encoder, fusion and classifier learn at `learning_rate` times this."""
    warmup_steps: NonNegativeInt = 50
    """The rate rises linearly for so many steps, and then stays constant."""
    weight_decay: NonNegativeFloat = 0.1
    """AdamW's weight decay, which applies to kernels only."""
    clip_norm: PositiveFloat = 1.0
    """The largest global norm of a gradient."""
    averaging: Fraction = 0.99
    """The decay of the moving average of weights, which is what is scored and kept."""
    averaging_span: Annotated[float, Field(gt=0, le=1)] = 0.1
    """That average reaches back over at most this fraction of the steps so far."""
    class_balance: Annotated[float, Field(ge=0, le=1)] = 0.4
    """Class weight = frequency ** -class_balance. 0 turns weighting off."""
    label_smoothing: Fraction = 0.0
    """The share of a target's probability that is spread over all emotions."""
    save_minutes: NonNegativeFloat = 10.0
    """The time between checkpoints within an epoch."""
    log_steps: PositiveInt = 50
    """Log the loss after every so many steps, to TensorBoard and to a log that is no terminal."""
    profile_steps: NonNegativeInt = 0
    """Record so many steps with JAX's profiler, into the run's tensorboard/."""
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    """Of the utterance encoders' products in training: auto, bfloat16 or float32."""
    parallel: Literal["auto", "jit", "pmap"] = "auto"
    """How a step is spread over devices: auto, jit or pmap."""


class Settings(Section):
    seed: Seed = 0
    """The seed of the initial weights, the order of steps and dropout."""
    code: str = ""
    """Your Python file, with the encoders or the loss that other settings name."""
    data: DataSettings = DataSettings()
    text: TextSettings = TextSettings()
    audio: AudioSettings = AudioSettings()
    model: ModelSettings = ModelSettings()
    train: TrainSettings = TrainSettings()

    @pydantic.model_validator(mode="after")
    def check_together(self) -> "Settings":
        if not self.modalities:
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

    @property
    def modalities(self) -> dict[str, ModalitySettings]:
        """The settings of each modality that is enabled."""
        return {name: getattr(self, name) for name in MODALITIES if getattr(self, name).enabled}

    @property
    def feature_files(self) -> dict[str, str]:
        """Where the precomputed features lie, for each modality that has them."""
        return {name: each.features for name, each in self.modalities.items() if each.features}

    def updated(self, section: str, **changes: str | int) -> "Settings":
        """A copy with some of one section's settings changed."""
        return self.model_copy(update={section: getattr(self, section).model_copy(update=changes)})
