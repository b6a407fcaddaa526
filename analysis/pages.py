"""Fills the templates. Everything is escaped unless a template marks it safe."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from hpo.analysis import formatting


def render_page(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache  # it keeps the compiled templates, which a dashboard fills again and again
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("hpo.analysis"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        budget=formatting.format_budget,
        counted=formatting.format_count,
        duration=formatting.format_duration,
        gap=formatting.format_gap,
        score=formatting.format_score,
        share=formatting.format_share,
        value=formatting.format_value,
        where=formatting.format_where,
    )
    return environment
