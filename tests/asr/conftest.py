import sys

import numpy as np
import pytest

from scfa_jax.asr.transcriber import Transcriber
from scfa_jax.asr.whisper import load_whisper
from scfa_jax.errors import UserError
from scfa_jax.transcripts.reading import conversations_by_file
from tests.asr.stand_in import Library, speak

LEFT = speak(8, (0.5, "the kettle is gone."), (6, "is gone."))
RIGHT = speak(8, (3, "lovely again!"))
CALL = np.stack([LEFT, RIGHT])


@pytest.fixture
def library(monkeypatch):
    monkeypatch.setitem(sys.modules, "faster_whisper", library := Library())
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    load_whisper.cache_clear()
    yield library
    load_whisper.cache_clear()


def read(path, **options):
    """Each conversation's turns by its name, and each error's message by its file's name."""
    results = {}
    for file, found in conversations_by_file(path, transcribe=Transcriber(**options)):
        if isinstance(found, UserError):
            results[file.name] = str(found)
        else:
            results |= {each.id: each.turns for each in found}
    return results
