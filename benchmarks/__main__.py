"""Run the benchmarks, and print their tables in Markdown."""

import argparse
import os
import platform
import tempfile
from pathlib import Path

from benchmarks import engine, latency, loading, streaming
from benchmarks.harness import phylolex

PARTS = ("engine", "long-run", "loading", "streaming", "latency")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="by default all of them")
    parser.add_argument(
        "--reference",
        type=Path,
        help="the papers' compiled `diagnostics` program, or the folder that holds it",
    )
    options = parser.parse_args()
    reference = options.reference and options.reference.absolute()
    if reference and reference.is_dir():
        reference /= "diagnostics"
    if reference and not os.access(reference, os.X_OK):
        parser.error(f"{reference} is not a program")
    os.environ.pop("NEO4J_URI", None)  # the timings are of private servers
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    for part in options.parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder)
            phylolex("run", scratch / "compile", *latency.EVERY_KERNEL)
            match part:
                case "engine":
                    engine.diagnostic_rows(scratch, reference)
                case "long-run":
                    engine.long_run(scratch)
                case "loading":
                    loading.million_taxa(scratch)
                case "streaming":
                    streaming.overhead(scratch)
                    streaming.as_a_reader_sees_it(scratch)
                case "latency":
                    latency.commands(scratch)


main()
