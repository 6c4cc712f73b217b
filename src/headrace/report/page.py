"""Self-contained HTML pages. A page's template extends `templates/page.html`."""

from collections.abc import Sequence


def render_page(
    template: str, *, title: str, summary: str, errors: Sequence[str], warnings: Sequence[str], **values: object
) -> str:
    """Values are escaped. If one is called `data`, the page's script finds it in a constant of that name."""
    import jinja2

    loader = jinja2.PackageLoader("headrace.report")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    # Styles and scripts are not templates, so their braces need no care.
    environment.globals["asset"] = lambda name: loader.get_source(environment, name)[0]
    page = environment.get_template(template).render(
        title=title, summary=summary, errors=errors, warnings=warnings, **values
    )
    # A path that is not UTF-8 holds lone surrogates, which no file can.
    return page.encode(errors="backslashreplace").decode()
