"""Which format a file's ending names."""

from pathlib import Path

_FORMATS = frozendict(
    csv=(".csv",),
    tsv=(".tsv", ".tab"),
    json=(".json",),
    jsonl=(".jsonl", ".ndjson"),
    newick=(".nwk", ".newick", ".tre", ".tree", ".nhx", ".treefile"),
    spop=(".spop",),
    graphml=(".graphml",),
    parquet=(".parquet", ".pqt"),
)


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def without_gz(path: Path) -> Path:
    return path.with_suffix("") if is_gzipped(path) else path


def format_of(path: Path) -> str | None:
    ending = without_gz(path).suffix.lower()
    return next((name for name, endings in _FORMATS.items() if ending in endings), None)
