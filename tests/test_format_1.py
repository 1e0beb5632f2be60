"""Every later release must pass these with the files in format_1/ as they are."""

import hashlib
import json
import math
import shutil
from pathlib import Path

import pytest

from phylolex.analysis import stats
from phylolex.graphstore import Study, import_files, pack
from phylolex.graphstore.labels import read_notes
from phylolex.graphstore.sharing.checks import faults
from phylolex.graphstore.sharing.choosing import chosen_records

KEPT = Path(__file__).with_name("format_1")


def values_of(study):
    """What a study holds, in plain values. Each column is there as a hash."""

    def of_table(table):
        texts = {name: json.dumps(column) for name, column in table.to_pydict().items()}
        hashes = {
            name: hashlib.sha256(text.encode()).hexdigest()[:8] for name, text in texts.items()
        }
        return " ".join([str(len(table)), *(f"{name}={hash_}" for name, hash_ in hashes.items())])

    return {
        f"{record.kind} {record.id}": {
            "manifest": record.digest,
            "notes": read_notes(record.folder),
            "tables": {name: of_table(record.table(name)) for name in record.manifest["tables"]},
        }
        for record in chosen_records(study)
    }


@pytest.fixture(params=["study", "pack", "packed again"])
def opened(request, study, tmp_path):
    if request.param == "pack":
        import_files(study, KEPT / "pack.zip")
    elif request.param == "study":
        shutil.copytree(KEPT / "study", study)
    else:
        pack(shutil.copytree(KEPT / "study", tmp_path / "copy"), tmp_path / "pack")
        import_files(study, tmp_path / "pack")
    return Study(study)


def test_format_1_opens_whole(opened):
    recorded = json.loads((KEPT / "values.json").read_text())
    assert values_of(opened) == recorded["records"]
    assert [fault for record in chosen_records(opened) for fault in faults(record)] == []
    assert opened.run("diagnostic").genome().tolist() == recorded["genome"]
    assert str(opened.run("program").program()) == recorded["program"]
    network = opened.network()
    assert str(network.examples(network.phenotypes().id[0])[0]) == recorded["example"]
    assert opened.assembly().communities().hitting_probability.tolist() == recorded["hitting"]
    assert stats(opened.path).max_depth.tolist() == recorded["max_depth"]
    tree = opened.run("größer")
    taxa = tree.taxa()
    assert taxa.id.tolist() == [-5, 2**53 + 1, 2**63 - 1]
    assert taxa.score.fillna(0).tolist() == [0, math.inf, -math.inf]
    assert taxa["名前"][2] == "é😀"
    assert tree.tree().has_several_parents
    assert tree.notes() == [{"taxon": 2**53 + 1, "text": "two parents\n二親", "pruned": False}]
