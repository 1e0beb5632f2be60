"""A comparison as a CSV, Markdown or LaTeX file. Users' text stays text in each."""

import re
from collections.abc import Callable
from pathlib import Path

from phylolex.analysis.experiments.comparing import Comparison
from phylolex.analysis.experiments.tables import Table, introduction, legend, sections
from phylolex.evo import PhylolexError
from phylolex.graphstore.replacing import replacing
lazy from phylolex.graphstore.spreadsheets import csv_text

# An underscore within a word and a bracket before a number mean nothing to Markdown.
_MARKDOWN_SIGNS = re.compile(r"[\\`*<>|&~$#]|\](?=[(\[:])|(?<![^\W_])_|_(?![^\W_])")
_MARKDOWN_LIST = re.compile(r"^(\d*)([-+.)])(?=\s)")
_LATEX_SIGNS = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # or the end of the row before would take them
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
    }
)
_LATEX_START = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,longtable}
\setlength{\parindent}{0pt}
\setlength{\LTleft}{0pt}
\begin{document}"""


def _printable(text: str) -> str:
    """A file's name may hold a line break or another control character."""
    return "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in text)


def as_csv(comparison: Comparison) -> str:
    """The rows of `compare`, in full precision."""
    rows = [
        [_printable(value) if isinstance(value, str) else value for value in row.values()]
        for row in comparison.rows()
    ]
    return csv_text([comparison.columns, *rows])


def as_markdown(comparison: Comparison) -> str:
    return "\n\n".join(_blocks(comparison, _markdown, "## {}", _markdown_table)) + "\n"


def as_latex(comparison: Comparison) -> str:
    """A whole document, whose tables need only booktabs and longtable."""
    blocks = _blocks(comparison, _latex, r"\subsection*{{{}}}", _latex_table)
    return "\n\n".join([_LATEX_START, *blocks, r"\end{document}"]) + "\n"


def _blocks(
    comparison: Comparison, escape: Callable[[str], str], heading: str, draw: Callable[[Table], str]
) -> list[str]:
    opening = [introduction(comparison), *comparison.experiment.cautions(), legend(comparison)]
    blocks = list(map(escape, opening))
    for section in sections(comparison):
        groups, *pairs = map(draw, section.tables)
        title = heading.format(escape(section.title))
        blocks += [title, groups, *map(escape, section.notes), *pairs]
    return blocks


def _markdown(text: str) -> str:
    return _MARKDOWN_LIST.sub(r"\1\\\2", _MARKDOWN_SIGNS.sub(r"\\\g<0>", _printable(text)))


def _markdown_table(table: Table) -> str:
    header, *rows = (
        f"| {' | '.join(map(_markdown, row))} |" for row in (table.header, *table.rows)
    )
    return "\n".join([header, "|---|" + "--:|" * (len(table.header) - 1), *rows])


def _latex(text: str) -> str:
    # pdflatex stops at most characters beyond Latin-1, so they are spelt out as code points.
    known = _printable(text).encode("latin-1", "backslashreplace").decode("latin-1")
    return known.translate(_LATEX_SIGNS).replace("--", "-{}-{}")


def _latex_table(table: Table) -> str:
    header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in (table.header, *table.rows))
    start = rf"\begin{{longtable}}{{l{'r' * (len(table.header) - 1)}}}"
    lines = [start, r"\toprule", header, r"\midrule", r"\endhead", *rows, r"\bottomrule"]
    return "\n".join([*lines, r"\end{longtable}"])


_FORMATS = frozendict({".csv": as_csv, ".md": as_markdown, ".tex": as_latex})


def check_ending(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise PhylolexError(f"cannot write {path}: its ending should be {' or '.join(_FORMATS)}")


def write_comparison(comparison: Comparison, path: Path) -> None:
    check_ending(path)
    text = _FORMATS[path.suffix.lower()](comparison)
    with replacing(path) as stream:
        stream.write(text.encode())
