"""The cookbook's examples, run as they are written."""

import re
import shlex
from pathlib import Path

import pytest

from phylolex.cli.app import app
from phylolex.cypher import catalogue
from phylolex.graphstore import ask

COOKBOOK = (Path(__file__).parents[1] / "docs" / "cookbook.md").read_text()


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "study"


def test_every_example_gives_an_answer(graph, study, capsys):
    names = {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", COOKBOOK, re.DOTALL):
        if language == "python":
            exec(code, names)
            assert "Empty DataFrame" not in capsys.readouterr().out
        elif language == "cypher":
            assert ask(study, code, run="full").rows
        for line in code.splitlines() if language == "sh" else ():
            _, *words = shlex.split(line, comments=True)
            app(words, result_action="return_value")
            printed = capsys.readouterr().out
            assert "No rows" not in printed, line
            assert printed or Path(words[2]).stat().st_size, line
    assert names["clade"].id.min() == names["ancestor"]
    for run in Path("elsewhere/runs").glob("[0-9a-f]*"):  # so that it is taken off the server too
        run.move_into(study / "runs")


def test_it_has_every_question_about_runs():
    of_runs = {name for name, named in catalogue().items() if "$run" in named.text}
    assert of_runs - set(re.findall(r"[\w-]+", COOKBOOK)) == {"phenotype-taxa"}
