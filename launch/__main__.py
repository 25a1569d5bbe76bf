"""`python3 -m launch`: flags and dispatch."""

import argparse
import sys
from collections.abc import Sequence

from launch import commands
from launch.errors import LaunchError

COMMANDS = {
    commands.start: "create a TPU and train on it; scfa's arguments follow `--`",
    commands.resume: "go on training, on a new TPU if the old one is gone",
    commands.status: "show the state of the TPU and of its workers",
    commands.logs: "show the end of the trainer's log",
    commands.stop: "save and stop training; the TPU stays",
    commands.delete: "save, stop and delete the TPU; the run stays",
}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python3 -m launch", description="Train on a Cloud TPU.")
    choices, parsers = parser.add_subparsers(required=True, metavar="COMMAND"), {}
    for command, text in COMMANDS.items():
        one = choices.add_parser(command.__name__, help=text, description=text, allow_abbrev=False)
        one.set_defaults(command=command)
        one.add_argument("name", help="of the TPU")
        one.add_argument("--dry-run", action="store_true", help="print commands; change nothing")
        parsers[command] = one
    _add_job_flags(parsers[commands.start])
    for one in (parsers[commands.start], parsers[commands.resume]):
        one.add_argument("--watch", action="store_true", help="stay, and resume until the end")
        one.add_argument("--delete", action="store_true", help="with --watch: the TPU, at the end")
    for one in (parsers[commands.start], parsers[commands.resume], parsers[commands.delete]):
        one.add_argument("--poll", type=float, default=30, help="seconds between looks (30)")
    logs = parsers[commands.logs]
    logs.add_argument("--lines", type=int, default=100, help="how many (100)")
    logs.add_argument("--worker", default="all", help="a number from 0 (all)")
    logs.add_argument("--follow", action="store_true", help="print new lines until Ctrl-C")
    return parser


def _add_job_flags(start: argparse.ArgumentParser) -> None:
    start.add_argument("--project", required=True)
    start.add_argument("--zone", required=True)
    start.add_argument("--type", required=True, help="such as v5litepod-4 or v6e-16")
    start.add_argument("--workdir", required=True, metavar="gs://BUCKET/FOLDER", help="the run")
    start.add_argument("--runtime", help="default: the one for the type")
    start.add_argument("--spot", action="store_true", help="cheaper, and may be preempted")
    start.add_argument("--queued", action="store_true", help="wait in the queue for capacity")
    for flag, metavar, text in (
        ("--copy", "PATH", "a file or folder, local or gs://, to put where scfa runs"),
        ("--create-flag", "FLAG", "for gcloud's create, as in --create-flag=--reserved"),
    ):
        start.add_argument(flag, action="append", default=[], metavar=metavar, help=text)


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = make_parser()
    split = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse_args(arguments[:split])
    options.arguments = list(arguments[split + 1 :])
    if options.arguments and options.command is not commands.start:
        parser.error("only `start` takes scfa's arguments")
    if "watch" in options and options.delete and not options.watch:
        parser.error("--delete goes with --watch")
    if "poll" in options and not 0 < options.poll <= 86400:
        parser.error("--poll must be above 0 and at most a day")
    return options


def main(arguments: Sequence[str]) -> int:
    options = parse(arguments)
    try:
        options.command(options)
    except (LaunchError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nThe TPU is left as it is: see `status`, `resume` and `delete`.", file=sys.stderr)
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
