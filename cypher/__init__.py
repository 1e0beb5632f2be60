"""The named queries. Each `.cypher` file starts with comments that say what it answers:

    // The question.
    // $name: what the parameter is. "[the default]" after it makes it optional.
    // On a pruned run: what the answer then leaves out.

Every parameter but `$run` is a taxon's id.
"""

import functools
import re
from importlib import resources
from typing import NamedTuple

__all__ = ["NamedQuery", "Parameter", "catalogue"]


class Parameter(NamedTuple):
    name: str
    meaning: str
    default: str | None


class NamedQuery(NamedTuple):
    name: str
    question: str
    parameters: tuple[Parameter, ...]
    pruned_caveat: str | None
    text: str


def _parse(name: str, text: str) -> NamedQuery:
    parameters = re.findall(r"^// \$(\w+): (.*?)(?: \[(.*)\])?$", text, re.MULTILINE)
    caveat = re.search(r"^// On a pruned run: (.*)$", text, re.MULTILINE)
    return NamedQuery(
        name,
        text.partition("\n")[0].removeprefix("// "),
        tuple(Parameter(name, meaning, default or None) for name, meaning, default in parameters),
        caveat[1] if caveat else None,
        text,
    )


@functools.cache
def catalogue() -> frozendict[str, NamedQuery]:
    files = {
        file.name.removesuffix(".cypher"): file
        for file in resources.files(__package__).iterdir()
        if file.name.endswith(".cypher")
    }
    return frozendict({name: _parse(name, files[name].read_text()) for name in sorted(files)})
