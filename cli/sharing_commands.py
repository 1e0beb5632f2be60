"""The commands that check, delete, push and pull records."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from phylolex.cli.options import AsJson, ServerUri, StudyFolder
from phylolex.cli.output import print_json, print_table, print_text
from phylolex.evo import PhylolexError
lazy from phylolex import graphstore
lazy from phylolex.graphstore.sharing.choosing import named_records
lazy from phylolex.graphstore.sharing.deleting import check_deletable

Runs = Annotated[list[str] | None, Parameter(help="A run's label or the start of its id.")]
Networks = Annotated[list[str] | None, Parameter(help="The start of a mutation network's id.")]
Assemblies = Annotated[list[str] | None, Parameter(help="The start of an assembly graph's id.")]
