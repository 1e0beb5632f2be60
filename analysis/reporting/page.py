"""Filling in the HTML."""

import base64
import hashlib
from importlib import metadata, resources
from typing import Any

import jinja2
from markupsafe import Markup

from phylolex.analysis.communities.wording import chance
from phylolex.analysis.reporting.cells import cell, number, table_of
from phylolex.graphstore.assembly import phenotype_label

_PACKAGE = "phylolex.analysis.reporting"


def page_of(**contents: Any) -> bytes:
    """The page may run its own script and style, by their hashes, and load nothing."""
    style, script = (resources.read_text(_PACKAGE, name) for name in ("report.css", "report.js"))
    policy = (
        f"default-src 'none'; img-src data:; style-src {_source(style)}; "
        f"script-src {_source(script)}; base-uri 'none'; form-action 'none'"
    )
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(_PACKAGE, "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"cell": cell, "chance": chance, "number": number}
    templates.filters["phenotype"] = phenotype_label
    html = templates.get_template("report.html").render(
        contents,
        policy=policy,
        style=Markup(style),
        script=Markup(script),
        table_of=table_of,
        version=metadata.version("phylolex"),
    )
    return html.encode(errors="replace")  # a file's name need not be valid Unicode


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
