import logging

import pytest

from scfa_jax.corpora.folds import fold_of
from scfa_jax.errors import UserError
from scfa_jax.run.migration import migrate_settings
from scfa_jax.settings import DataSettings, Settings
from tests.corpora.reading import ids_of, read

HEADER = "conversation,speaker,text,emotion,audio,start,end"
SEEDS = range(5)


def call(id_, topic=None, speakers="AB", audio=",,"):
    topic = id_ if topic is None else topic
    return [
        f"{id_},{speakers[0]},Hello,joy,,,",
        f"{id_},{speakers[1]},About {topic},anger,{audio}",
        f"{id_},{speakers[0]},I see,joy,,,",
    ]


def table(calls):
    return "\n".join([HEADER, *(row for rows in calls for row in rows)])


@pytest.fixture
def split(save):
    """Gives each conversation's split, by its id."""

    def run(calls, **options):
        ids = ids_of(read("manifest", save(table(calls)), **options))
        return {id_: name for name, members in ids.items() for id_ in members}

    return run


def test_about_a_tenth_is_held_out_for_each_and_the_seed_changes_which(split):
    calls = [call(i) for i in range(500)]
    names = list(split(calls).values())
    assert 35 <= names.count("validation") <= 65
    assert 35 <= names.count("test") <= 65
    assert split(calls, split_seed=1) != split(calls)


def test_splits_follow_the_content_and_not_ids_order_or_labels(split):
    first = split([call(i) for i in range(60)])
    again = [[row.replace("joy", "calm") for row in call(f"x{i}", i)] for i in range(60)]
    assert split(again[::-1]) == {f"x{id_}": name for id_, name in first.items()}


@pytest.mark.parametrize("speakers", [lambda i: "AB", lambda i: [f"p{i // 2}", f"q{i // 2}"]])
def test_appended_rows_move_no_conversation(split, speakers):
    calls = [call(i, speakers=speakers(i)) for i in range(400)]
    before = split(calls[:200])
    after = split([*calls, [f"{i},{speakers(i)[0]},Bye,joy,,," for i in range(200)]])
    assert before.items() <= after.items()


def test_calls_that_open_alike_are_still_spread(split):
    calls = [[*call(i, "it"), f"{i},B,Topic {i},joy,,,"] for i in range(200)]
    assert 10 <= list(split(calls).values()).count("test") <= 30


def twins(kind, tmp_path):
    """Thirty calls, each beside a twin of another id."""
    for i in range(30):
        for name in (f"{i}.wav", f"copy{i}.wav"):
            (tmp_path / name).write_text(f"sound {i}")
    first, second = {
        "words": (",,", ",,"),
        "clip": ("{0}.wav,,", "./{0}.wav,,"),
        "copied clip": ("{0}.wav,,", "copy{0}.wav,,"),
        "stretch": ("long.wav,{0}0,{0}5", "long.wav,{0}1,{0}9"),
    }[kind]
    topic = "{}!" if kind == "words" else "twin {}"
    return [call(i, audio=first.format(i)) for i in range(30)] + [
        call(f"t{i}", topic.format(i), "CD", second.format(i)) for i in range(30)
    ]


@pytest.mark.parametrize("kind", ["words", "clip", "copied clip", "stretch"])
def test_the_same_content_is_never_in_two_splits_or_folds(save, tmp_path, kind):
    path = save(table(twins(kind, tmp_path)))
    corpora = [read("manifest", path, split_seed=seed) for seed in SEEDS]
    corpora += [fold_of(corpora[0], DataSettings(folds=3, fold=fold)) for fold in range(3)]
    for corpus in corpora:
        assert len(corpus.splits) == 3
        for ids in ids_of(corpus).values():
            assert {id_[1:] for id_ in ids if id_[0] == "t"} == set(filter(str.isdigit, ids))


def test_takes_of_one_sentence_and_neighbours_in_a_recording_are_not_duplicates(split):
    takes = [[f"{i},A,Hello,{'ab'[i % 2]},{i}.wav,,"] for i in range(100)]
    neighbours = [call(i, audio=f"long.wav,{i},{i + 1}.2") for i in range(100)]
    for calls in (takes, neighbours):
        assert 4 <= list(split(calls).values()).count("test") <= 20


@pytest.mark.parametrize("seed", SEEDS)
def test_speakers_are_held_out_where_the_data_allows(split, caplog, seed):
    caplog.set_level(logging.INFO)
    splits = split(
        [call(i, speakers=[f"p{i % 8}", f"q{i % 8}"]) for i in range(80)], split_seed=seed
    )
    assert len({(int(id_) % 8, name) for id_, name in splits.items()}) == 8
    assert set(splits.values()) == {"train", "validation", "test"}
    assert "None of their speakers is in train" in caplog.text


@pytest.mark.parametrize(
    ("speakers", "reason"),
    [
        (lambda i: ["Agent", f"Customer {i}"], "into only 1 group"),
        (lambda i: ["", ""], "name no speaker"),
        (lambda i: ["Star" if i > 5 else f"p{i}", f"q{i}"], "too uneven"),
    ],
)
def test_otherwise_the_log_says_why_not(split, caplog, speakers, reason):
    caplog.set_level(logging.INFO)
    calls = [call(i, speakers=speakers(i)) for i in range(100)]
    assert split(calls) == split(calls, split_by="content")
    assert reason in caplog.text


def test_given_splits_that_leak_are_kept_with_a_warning(save, caplog):
    rows = ["a,Tea?,joy,train", "b,No.,sad,train", "c,Yes.,joy,dev", "d,tea,joy,test"]
    path = save("\n".join(["conversation,text,emotion,split", *rows]))
    assert ids_of(read("manifest", path))["test"] == ["d"]
    assert f"{path}:2 in train and {path}:5 in test" in caplog.text


def save_parts(save, *names):
    for name in names:
        save(table(call(i, f"{name} {i}") for i in range(4)), f"{name}.csv")


def files_of(corpus):
    return {name: {id_.split("/")[0] for id_ in ids} for name, ids in ids_of(corpus).items()}


@pytest.mark.parametrize("names", [("train", "dev", "test"), ("my_Train", "val2", "my-test.v1")])
def test_file_names_give_the_splits(save, tmp_path, names):
    save_parts(save, *names)
    assert list(files_of(read("manifest", tmp_path)).values()) == [{name} for name in names]


def test_validation_comes_from_train_if_no_file_is_named_for_it(save, tmp_path):
    save_parts(save, "train", "test")
    assert list(files_of(read("manifest", tmp_path)).values()) == [{"train"}, {"train"}, {"test"}]


def test_names_give_the_splits_of_every_file_or_of_none(save, tmp_path):
    save_parts(save, "test_drive", "monday")
    assert "test_drive" in files_of(read("manifest", tmp_path))["train"]
    save_parts(save, "test")
    with pytest.raises(UserError, match=r"is named for a split, but monday\.csv is not"):
        read("manifest", tmp_path)
    assert "test" in files_of(read("manifest", tmp_path, columns="split="))["train"]


def test_a_split_in_one_file_needs_its_conversations_named(save, tmp_path):
    for name in ("train", "dev", "test"):
        save(f"text,emotion\n{name},joy\nNo.,sad\n", f"{name}.csv")
    with pytest.raises(UserError, match=r"dev\.csv has no `conversation` column"):
        read("manifest", tmp_path)


def test_an_earlier_run_keeps_its_splits(save, tmp_path):
    values = Settings().model_dump(exclude={"data": {"split_by", "as_written"}})
    data = DataSettings(**migrate_settings(values)["data"])
    for name in ("train", "test"):
        save(table(call(i, "it") for i in range(10)), f"{name}.csv")
    corpus = read("manifest", tmp_path, split_by=data.split_by, as_written=data.as_written)
    fold = fold_of(corpus, data.model_copy(update={"folds": 5}))
    # Version 0.3.0 gave these.
    assert [ids_of(each)[name] for each in (corpus, fold) for name in ("validation", "test")] == [
        ["test/2", "test/7"],
        ["test/0", "train/8"],
        ["test/2", "test/7"],
        ["test/1", "test/3", "test/8", "train/2"],
    ]
