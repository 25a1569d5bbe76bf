import contextlib
import gzip
import http.server
import io
import os
import subprocess
import sys
import threading
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scfa_jax.encoders.glove_gru.vectors import load_vectors
from scfa_jax.encoders.glove_gru.words import UNKNOWN
from scfa_jax.errors import UserError

TEXT = "The 9 9\nthe 1 2\n. . . 7 7\n. 3 4\nParis 5 6\nrare 7 8\nrarer 9 1e-2\n"
TABLE = {UNKNOWN: [0, 0], "the": [1, 2], ".": [3, 4], "paris": [5, 6], "rare": [7, 8]}


def table(path, wanted=("rare", "absent"), common=3):
    words, vectors = load_vectors(str(path), wanted, common)
    return dict(zip(words, vectors.tolist(), strict=True))


def zipped(text):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("glove.1d.txt", "the 1\n")
        archive.writestr("glove.2d.txt", text)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.txt", TEXT.encode()),
        ("windows.txt", TEXT.replace("\n", " \r\n\r\n").encode("utf-8-sig")),
        ("tabs.txt", TEXT.replace(" ", "\t").encode()),
        ("fasttext.vec", f"7 2\n{TEXT}".encode()),
        ("packed.txt.gz", gzip.compress(TEXT.encode(), mtime=0)),
        ("packed.ZIP", zipped(TEXT)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_common_and_wanted_words_are_kept_with_their_lower_case_vectors(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert table(tmp_path / name) == TABLE


def test_a_changed_file_is_read_again(tmp_path):
    for value in (1, 20):
        (tmp_path / "v.txt").write_text(f"the {value}\n")
        assert table(tmp_path / "v.txt")["the"] == [value]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a 1 2\nb 1\n", "v.txt:2"),
        (b"a 1 2\nb 1 2 3\n", "v.txt:2"),
        (b"a 1 2\nb 1 nan\n", "v.txt:2"),
        (b"a,1,2\n", "v.txt:1"),
        (b"", "no vector"),
        (b"\x80\x04\x95", "UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "v.txt").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        table(tmp_path / "v.txt")


@given(st.text("ab 12.\n\t-e\x85", max_size=40), st.sampled_from(["v.txt", "v.gz", "v.zip"]))
def test_any_file_gives_even_vectors_or_a_clear_error(tmp_path_factory, text, name):
    path = tmp_path_factory.mktemp("vectors") / name
    path.write_text(text, encoding="utf-8")
    with contextlib.suppress(UserError):
        assert len({len(vector) for vector in table(path).values()}) == 1


class Hub(http.server.BaseHTTPRequestHandler):
    body = zipped(TEXT)

    def do_HEAD(self):
        found = self.path == "/stanfordnlp/glove/resolve/main/glove.840B.300d.zip"
        self.send_response(200 if found else 404)
        self.send_header("ETag", '"1"')
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("Content-Length", str(len(self.body) * found))
        self.end_headers()
        return found

    def do_GET(self):
        self.wfile.write(self.body * self.do_HEAD())

    def log_message(self, *_):
        pass


def test_the_default_vectors_come_from_the_hub_and_a_failed_download_is_an_error(tmp_path):
    # In a new process, since the hub's client reads its address when it is imported.
    script = (
        "from scfa_jax.encoders.glove_gru.vectors import load_vectors\n"
        "from scfa_jax.settings import TextSettings\n"
        "print(*load_vectors(TextSettings().vectors, [], 2)[0])\n"
        "load_vectors('hf://stanfordnlp/glove/absent.zip', [], 2)"
    )
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
        env |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path)}
        done = subprocess.run(
            [sys.executable, "-c", script], env=env, capture_output=True, text=True
        )
        server.shutdown()
    assert done.stdout == f"{UNKNOWN} the .\n"
    assert "UserError: Could not download hf://stanfordnlp/glove/absent.zip" in done.stderr
