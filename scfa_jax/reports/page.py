"""Filling the HTML templates."""

from typing import Any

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


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)
