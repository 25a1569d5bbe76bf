"""Finds the classes and functions that settings name, among ours or in the user's own file."""

import ast
import functools
import runpy
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from scfa_jax.config import suggest
from scfa_jax.errors import UserError
from scfa_jax.storage.cache import digest


class UserCode:
    """The file that the `code` setting names. It is run only if a setting needs a name from it."""

    def __init__(self, file: str) -> None:
        self._path = Path(file).expanduser().absolute() if file else None
        self.source = b""
        self.checksums: dict[str, str] = {}  # Of the definitions found so far, by setting.

    def find(self, key: str, name: str, built_in: Mapping[str, Any], base: Any = Callable) -> Any:
        """Returns what the setting `key` names: a subclass of `base`, or else a function."""
        if name in built_in:
            return built_in[name]
        if self._path is None:
            raise UserError(
                f"{key}={name!r} is not built in. {suggest(name, built_in)} "
                "If it is your own, name its Python file with --config.code=FILE."
            )
        self.source = self.source or self._path.read_bytes()
        found: Any = _run(self._path, self.source).get(name)
        is_class = isinstance(found, type)
        if not (callable(found) if base is Callable else is_class and issubclass(found, base)):
            kind = "function" if base is Callable else f"subclass of {base.__name__}"
            raise UserError(f"{key}={name!r} is not built in, nor a {kind} in {self._path}.")
        self.checksums[key] = definition_checksum(self.source, name)
        return found


@functools.cache
def _run(path: Path, source: bytes) -> dict[str, Any]:
    """Runs each version of a file once, so that its classes stay the same to `jax.jit`."""
    return runpy.run_path(str(path))


def definition_checksum(source: bytes, name: str) -> str:
    """A checksum of the top-level statements that define `name`, and of those that they use.

    Comments and unrelated definitions play no part, so a file may grow while its runs stay valid.
    """
    statements, used, names = ast.parse(source).body, set[int](), {name}
    while new := {i for i, each in enumerate(statements) if _defined(each) & names} - used:
        used |= new
        nodes = (node for i in new for node in ast.walk(statements[i]))
        names |= {node.id for node in nodes if isinstance(node, ast.Name)}
    return digest([ast.unparse(statements[i]) for i in sorted(used)])


def _defined(statement: ast.stmt) -> set[str]:
    """The names that a statement binds, other than by importing them."""
    if isinstance(statement, ast.ClassDef | ast.FunctionDef):
        return {statement.name}
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return {node.id for node in names if isinstance(node.ctx, ast.Store)}
