"""Fail unless the wheel holds exactly the files of the five source folders."""

import sys
import zipfile
from pathlib import Path

FOLDERS = ("analysis", "cli", "cypher", "evo", "graphstore")

sources = {
    f"phylolex/{path.as_posix()}"
    for folder in FOLDERS
    for path in Path(folder).rglob("*")
    if path.is_file() and "__pycache__" not in path.parts
}
with zipfile.ZipFile(sys.argv[1]) as wheel:
    packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
if packed != sources:
    sys.exit(f"The wheel lacks {sorted(sources - packed)}, and adds {sorted(packed - sources)}")
print(f"The wheel holds all {len(sources)} source files.")
