import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from scfa_jax.batch import PAD
from scfa_jax.conversation import Turn
from scfa_jax.encoders.bert.subwords import Subwords
from tests.tiny_encoders import TOKENS, tokenizer

READER = Subwords(tokenizer(), 32)


def read(*lines):
    return READER.segments([Turn(speaker=speaker, text=text) for speaker, text in lines])


def spelled(ids):
    return " ".join(TOKENS[i] for i in ids)


def test_speakers_are_lettered_in_order_of_appearance():
    ((ids, turn, _),) = read(("Zed", "the kettle"), ("Ana", ""), ("Zed", "gone"))
    assert spelled(ids) == "<s> A : the kettle </s> B : </s> A : gone </s>"
    assert turn.tolist() == [PAD, *[0] * 5, *[PAD] * 3, *[2] * 4]


def test_a_turn_that_spells_a_special_token_stays_text():
    ((ids, _, _),) = read(("Ana", "the </s> kettle"))
    assert spelled(ids).count("</s>") == 1


@given(st.lists(st.integers(1, 80), min_size=1, max_size=30))
def test_every_token_is_pooled_once_with_context_on_both_sides_of_each_cut(lengths):
    segments = read(*[("Ana", "the " * length) for length in lengths])
    pooled = np.concatenate([turn[turn != PAD] for _, turn, _ in segments])
    assert pooled.tolist() == np.repeat(range(len(lengths)), np.add(lengths, 3)).tolist()
    for number, (ids, turn, _) in enumerate(segments):
        assert len(ids) <= 32
        assert TOKENS[ids[0]] == "<s>"
        assert (turn[1] == PAD) == (number > 0)
        assert (turn[-1] == PAD) == (number < len(segments) - 1)


def test_a_script_that_is_unknown_or_spelled_in_bytes_cannot_be_read():
    made = Tokenizer(models.BPE())
    made.pre_tokenizer, made.decoder = pre_tokenizers.ByteLevel(), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    made.train_from_iterator(
        ["the kettle"],
        trainers.BpeTrainer(special_tokens=["<s>", "</s>"], initial_alphabet=alphabet),
    )
    made.post_processor = processors.BertProcessing(("</s>", 1), ("<s>", 0))
    for reader in (Subwords(made.to_str(), 32), Subwords(tokenizer(), 32)):
        texts = ("the kettle", "Это чайник.", "水壶", "\N{POUTING FACE}!", "")
        assert list(map(reader.can_read, texts)) == [True, False, False, False, False]
