"""Filling the HTML templates."""

import base64
import hashlib
from typing import Any, NamedTuple

import jinja2

from scfa_jax.reports import wording


def _shown(value: Any) -> Any:
    # A macro's output is markup already, and would be escaped again as a plain string.
    is_text = isinstance(value, str) and not hasattr(value, "__html__")
    return wording.printable(value) if is_text else value


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("scfa_jax.reports"),
    autoescape=True,
    finalize=_shown,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(clock=wording.clock, percent=wording.percent, counted=wording.counted)


class Script(NamedTuple):
    code: str
    digest: str  # The page's policy lets only the script with this digest run.


def script(name: str) -> Script:
    code = render(name)
    return Script(code, base64.b64encode(hashlib.sha256(code.encode()).digest()).decode())


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)
