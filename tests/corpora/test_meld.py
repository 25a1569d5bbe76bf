import contextlib
import functools
import hashlib
import http.server
import shutil
import tarfile
import threading

import huggingface_hub.constants
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scfa_jax.corpora import meld_files
from scfa_jax.errors import UserError
from tests.corpora.reading import SHARED, ids_of, mangled, needs_shared, read, seeded, turns_of
from tests.hub import local_hub


def pack(archive, *paths):
    archive.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(archive, "w:gz", compresslevel=1) as tar:
        for path in paths:
            tar.add(path, path.name)
    return archive


def contents(corpus):
    """All that a corpus gives, but for where it lies."""
    return ids_of(corpus), [
        (t.speaker, t.text, t.emotion, t.audio and t.audio.exists() and t.audio.read_bytes())
        for t in turns_of(corpus)
    ]


@pytest.fixture
def half_packed(meld, tmp_path):
    folder = tmp_path / "half" / "MELD.Raw"
    pack(folder / "train.tar.gz", *(meld / "train").iterdir())
    pack(folder / "dev.tar.gz", meld / "dev_splits_complete")
    pack(folder / "test.tar.gz", meld / "output_repeated_splits_test")
    for table in meld.glob("*.csv"):
        shutil.copy(table, folder)
    return folder


@pytest.fixture
def archive(half_packed, tmp_path):
    return pack(tmp_path / "served" / "MELD.Raw.tar.gz", half_packed)


@pytest.fixture
def server(meld, archive, monkeypatch):
    """Stands in for both download sites, and lists the paths asked for in `asked`."""
    for table in meld.rglob("*.csv"):
        shutil.copy(table, archive.parent)
    sums = {f.name: hashlib.sha256(f.read_bytes()).hexdigest() for f in archive.parent.iterdir()}

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            site.asked.append(self.path)

    handler = functools.partial(Handler, directory=archive.parent)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as site:
        site.asked = []
        url = f"http://127.0.0.1:{site.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(meld_files, "ARCHIVE_URL", f"{url}/{archive.name}")
        monkeypatch.setattr(meld_files, "TABLES_URL", url)
        monkeypatch.setattr(meld_files, "SHA256", sums)
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        yield site
        site.shutdown()


def test_the_known_faults_are_handled(meld, caplog):
    corpus = read("meld", meld)
    assert ids_of(corpus)["train"] == [f"train_dia{n}" for n in (0, 1, 2, 10, 11, 125)]
    assert [turn.audio.name for turn in corpus.splits["train"][0].turns] == [
        f"dia0_utt{n}.mp4" for n in (3, 4, 7, 10)
    ]
    assert turns_of(corpus, "test")[0].audio.name == "final_videos_testdia0_utt3.mp4"
    assert [turn.audio for turn in turns_of(corpus) if not turn.audio.exists()] == [
        meld / "dev_splits_complete" / "dia110_utt7.mp4"
    ]
    for turn in turns_of(corpus):
        assert turn.text.startswith("It’s late… ")
        assert turn.text.endswith(", isn’t it?")
        assert (turn.start, turn.end) == (None, None)
    assert turns_of(corpus)[0].origin == f"{meld}/train/train_sent_emo.csv:19"
    assert "18 train turns instead of 9,989" in caplog.text


def test_every_packing_gives_the_same_corpus(meld, half_packed, archive, tmp_path, cache):
    def users_files():
        return {path for path in tmp_path.rglob("*") if not path.is_relative_to(cache)}

    before, expected = users_files(), contents(read("meld", meld))
    for root in (meld.parent, half_packed, half_packed.parent, archive, archive.parent):
        assert contents(read("meld", root)) == expected
    assert users_files() == before
    assert not list(cache.rglob("*.tar.gz"))


def test_what_is_unpacked_already_is_not_unpacked_again(meld, archive, tmp_path, cache):
    shutil.copy(archive, meld.parent)
    read("meld", meld.parent)
    assert not cache.exists()
    assert read("meld", archive) == read("meld", archive.rename(tmp_path / "moved.tgz"))


def test_text_alone_unpacks_no_clips(meld, archive, cache):
    assert read("meld", archive, with_audio=False) == read("meld", meld, with_audio=False)
    assert not list(cache.rglob("*.mp4"))


@pytest.mark.parametrize("kept", [0, 100, -5000, -4])
def test_a_cut_archive_is_refused_and_leaves_nothing(archive, cache, kept):
    archive.write_bytes(archive.read_bytes()[:kept])
    with pytest.raises(UserError, match="not a whole tar archive"):
        read("meld", archive)
    assert not any(path.is_dir() for path in (cache / "meld").iterdir())


def test_an_archive_cannot_write_outside_its_folder(meld, tmp_path):
    with tarfile.open(tmp_path / "bad.tar.gz", "w:gz") as tar:
        tar.add(meld / "dev_sent_emo.csv", "../escaped.csv")
    with pytest.raises(UserError, match="unsafe"):
        read("meld", tmp_path / "bad.tar.gz")
    assert not list(tmp_path.rglob("escaped.csv"))


def test_the_archive_is_downloaded_once_and_not_kept(server, meld, cache, capsys):
    assert contents(read("meld")) == contents(read("meld")) == contents(read("meld", meld))
    read("meld", with_audio=False)
    assert server.asked == ["/MELD.Raw.tar.gz"]
    assert not list(cache.rglob("*.tar.gz"))
    printed = capsys.readouterr()
    assert (printed.out, "100%" in printed.err) == ("", True)


def test_the_hub_comes_first_and_a_lost_connection_is_resumed(
    server, archive, cache, tmp_path, monkeypatch
):
    monkeypatch.setattr(huggingface_hub.constants, "DOWNLOAD_CHUNK_SIZE", 64)
    with local_hub(tmp_path / "hub") as hub:
        hub.publish(f"datasets/{meld_files.HUB_DATASET}", archive.parent, meld_files.HUB_REVISION)
        hub.drops = 1
        assert len(turns_of(read("meld"))) == 38
    assert [(name, start > 0) for name, start in hub.sent] == [
        (archive.name, False),
        (archive.name, True),
    ]
    assert not server.asked
    assert not list(cache.rglob("*.tar.gz*"))


def test_a_wrong_archive_on_the_hub_gives_way_to_the_authors_server(server, archive, tmp_path):
    pack(tmp_path / "other" / archive.name)
    with local_hub(tmp_path / "hub") as hub:
        name = f"datasets/{meld_files.HUB_DATASET}"
        hub.publish(name, tmp_path / "other", meld_files.HUB_REVISION)
        assert len(turns_of(read("meld"))) == 38
    assert (hub.sent, server.asked) == ([(archive.name, 0)], [f"/{archive.name}"])


def test_text_alone_downloads_only_the_tables(server, meld):
    assert read("meld", with_audio=False) == read("meld", meld, with_audio=False)
    assert sorted(server.asked) == [f"/{split}_sent_emo.csv" for split in ("dev", "test", "train")]


def test_a_wrong_root_downloads_nothing(server, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(UserError, match=r"holds no train_sent_emo\.csv"):
        read("meld", tmp_path / "empty")
    assert not server.asked


def test_a_failed_download_says_why_and_can_be_repeated(server, archive):
    whole = archive.read_bytes()
    archive.unlink()
    with pytest.raises(UserError, match=r"Cannot download.*404.*--config\.data\.root"):
        read("meld")
    archive.write_bytes(b"<html>Sign in to this network</html>")
    with pytest.raises(UserError, match="checksum"):
        read("meld")
    archive.write_bytes(whole)
    assert len(turns_of(read("meld"))) == 38


def test_an_unreachable_site_is_a_user_error(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(UserError, match="Cannot download"):
        read("meld", with_audio=False)


def test_train_alone_runs_with_a_dialogue_held_out(meld):
    counts = {split: len(ids) for split, ids in ids_of(read("meld", meld / "train")).items()}
    assert counts == {"train": 5, "validation": 1}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",neutral,", ",bored,", r"csv:3: 'bored' is not one of"),
        (",110,10,", ",110,ten,", r"csv:2: the Utterance_ID 'ten'"),
        (",110,7,", ",110,10,", r"csv:3: utterance 10 of dialogue 110 is also at .*csv:2"),
        ("Speaker", "Who", r"lacks the column\(s\) Speaker"),
    ],
)
def test_an_edited_table_is_refused_with_its_line(meld, old, new, message):
    table = meld / "dev_sent_emo.csv"
    table.write_bytes(table.read_bytes().replace(old.encode(), new.encode()))
    with pytest.raises(UserError, match=message):
        read("meld", meld)


@seeded
@given(data=st.data())
def test_a_mangled_table_gives_a_corpus_or_a_user_error(pristine_meld, meld, data):
    original = (pristine_meld / "dev_sent_emo.csv").read_bytes()
    (meld / "dev_sent_emo.csv").write_bytes(data.draw(mangled(original)))
    with contextlib.suppress(UserError):
        assert read("meld", meld).splits["validation"]


@needs_shared
def test_the_real_tables_are_official_and_equal_the_archives(tmp_path, caplog):
    github = read("meld", SHARED / "meld", with_audio=False)
    assert [len(turns_of(github, split)) for split in github.splits] == [9_989, 1_109, 2_610]
    assert not caplog.text
    shutil.copy(SHARED / "meld_clips" / "train_sent_emo.csv", tmp_path)
    shutil.copy(SHARED / "meld_archive_csv" / "dev_sent_emo.csv", tmp_path)
    archived = read("meld", tmp_path, with_audio=False)
    assert archived.splits["validation"] == github.splits["validation"]
