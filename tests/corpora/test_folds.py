import hypothesis
import pytest
from hypothesis import strategies as st

from scfa_jax.corpora import read_corpus, read_manifest
from scfa_jax.corpora.folds import fold_of, held_out_parts
from scfa_jax.errors import UserError
from scfa_jax.settings import DataSettings


def manifest(folder, rows, group=""):
    lines = [
        f"{talk},{who},hi {i},{'ab'[i % 2]},{site}" for i, (talk, who, site) in enumerate(rows)
    ]
    path = folder / "calls.csv"
    path.write_text("\n".join(["conversation,speaker,text,emotion,Call Site", *lines]))
    return read_manifest(path, split_seed=0, group=group)


def ids(conversations):
    return {each.id for each in conversations}


@hypothesis.given(st.integers(6, 40), st.integers(2, 6), st.integers(0, 99))
def test_each_conversation_is_tested_once_and_never_beside_itself(tmp_path_factory, n, folds, seed):
    corpus = manifest(tmp_path_factory.mktemp("folds"), [(i, "A", "") for i in range(n)])
    tested = []
    for fold in range(folds):
        splits = fold_of(corpus, DataSettings(folds=folds, fold=fold, split_seed=seed)).splits
        assert list(splits) == ["train", "validation", "test"]
        assert sum(map(len, splits.values())) == len(set().union(*map(ids, splits.values()))) == n
        assert abs(len(splits["test"]) - n / folds) < 1
        tested += ids(splits["test"])
    assert sorted(tested) == sorted(ids(corpus.conversations))


def test_any_column_gives_groups_whatever_its_spelling(tmp_path):
    sites = ["Oslo", "Rome", "oslo", "Lima", "ROME", "Lima"]
    corpus = manifest(tmp_path, [(i, "A", site) for i, site in enumerate(sites)], "call_site")
    parts = held_out_parts(corpus, DataSettings(fold_by="call_site"))
    assert parts == [{"3", "5"}, {"0", "2"}, {"1", "4"}]


@pytest.mark.parametrize("role", ["role", "speaker"])
def test_a_column_is_folded_by_even_if_its_name_is_an_alias(tmp_path, role):
    path = tmp_path / "calls.csv"
    lines = [f"{i},caller,hi {i},{'ab'[i % 2]},{who}" for i, who in enumerate("xyxyzz")]
    path.write_text("\n".join([f"conversation,{role},text,emotion,Speaker ID", *lines]))
    corpus = read_manifest(path, split_seed=0, group="speaker_id")
    parts = held_out_parts(corpus, DataSettings(fold_by="speaker_id"))
    assert parts == [{"0", "2"}, {"1", "3"}, {"4", "5"}]


def test_speakers_who_meet_are_held_out_together(tmp_path):
    pairs = ["AB", "BC", "DE", "F", "CA", "ed"]
    corpus = manifest(tmp_path, [(i, who, "") for i, pair in enumerate(pairs) for who in pair])
    parts = held_out_parts(corpus, DataSettings(fold_by="speaker"))
    assert parts == [{"0", "1", "4"}, {"2", "5"}, {"3"}]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"fold_by": "speaker"}, "linked to the others by a shared speaker"),
        ({"fold_by": "room"}, "has no room to fold by"),
        ({"folds": 9}, "cannot fill 9 folds"),
        ({"folds": 2, "fold": 2}, "count 0 to 1"),
    ],
)
def test_folds_that_cannot_be_made_are_refused(tmp_path, data, message):
    corpus = manifest(tmp_path, [(i, "A", "") for i in range(5)], data.get("fold_by", ""))
    with pytest.raises(UserError, match=message):
        fold_of(corpus, DataSettings(**data))


def test_a_corpus_names_the_groups_that_it_has():
    with pytest.raises(UserError, match="only speaker or session"):
        read_corpus(DataSettings(corpus="iemocap", fold_by="room"), with_audio=False)
