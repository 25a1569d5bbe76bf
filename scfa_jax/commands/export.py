"""`scfa export`."""

import argparse
import logging
import shlex
from pathlib import Path
from typing import Any

from scfa_jax.commands.process import start_jax
from scfa_jax.errors import UserError
from scfa_jax.storage.permissions import as_private_as
from scfa_jax.storage.remote import is_remote

log = logging.getLogger(__name__)


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "export", allow_abbrev=False, help="write a run's best model as a few files to share"
    )
    parser.add_argument("--workdir", required=True, help="the run's folder")
    parser.add_argument("--output", required=True, help="a new or empty folder")
    parser.add_argument("--code", default="", help="the Python file with the run's own encoders")
    parser.set_defaults(run=export)


def export(options: argparse.Namespace, overrides: dict[str, str]) -> None:
    if is_remote(options.output) or not options.output:
        raise UserError("--output must name a local folder. Upload that afterwards.")
    start_jax()
    from scfa_jax.experiments.export import export
    from scfa_jax.run.folder import SPEC
    from scfa_jax.run.locations import MODEL_AND_METRICS, open_run

    run, output = open_run(options.workdir, MODEL_AND_METRICS), Path(options.output).expanduser()
    with as_private_as([run.folder / SPEC]):
        export(run, output, options.code)
    upload = shlex.join(["hf", "upload", "OWNER/NAME", str(output.absolute()), "."])
    log.info("Wrote %s. Read its README.md; then this publishes it:\n  %s", output, upload)
