"""The registry of formats, as the command line uses it."""

import pkgutil
import subprocess
import sys
from inspect import signature

import pytest
from released import FIXTURES

import ruletree as rt
from ruletree.export.formats import FORMATS, export_model

MODEL = FIXTURES / "format-1/bare-rules.json"

NEW_FILE = """
from ruletree.model.core.predictor import predictor_of

def to_columns(model):
    return "\\n".join(column.name for column in predictor_of(model).needed_columns)
"""
NEW_LINE = """FORMATS["used-columns"] = Format("columns_format:to_columns", (".columns",))"""


@pytest.mark.slow
def test_a_new_format_takes_one_file_and_one_line(tmp_path):
    (tmp_path / "columns_format.py").write_text(NEW_FILE)
    program = "from ruletree.export.formats import FORMATS, Format\n"
    program += f"{NEW_LINE}\nfrom ruletree.cli.main import main\nmain()"

    def export(*arguments):
        command = [sys.executable, "-c", program, "export", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    rules = rt.load(MODEL)
    tested = {condition.column for rule in rules for condition in rule.conditions}
    assert set(export(MODEL, "--format", "used-columns").splitlines()) == tested
    export(MODEL, "--out", "model.columns")
    assert set((tmp_path / "model.columns").read_text().splitlines()) == tested
    assert "used-columns" in export("--help")
    assert ".columns" in export("--help")


def test_each_writer_takes_its_options_and_no_suffix_has_two_formats():
    for entry in FORMATS.values():
        taken = set(signature(pkgutil.resolve_name(entry.writer)).parameters)
        if "options" in taken:  # A diagram's writer passes them on.
            taken |= set(signature(rt.to_graphviz).parameters)
        assert set(entry.options) <= taken
    suffixes = [suffix for entry in FORMATS.values() for suffix in entry.suffixes]
    assert len(set(suffixes)) == len(suffixes)


def test_an_option_of_another_format_is_refused():
    with pytest.raises(rt.RuletreeError, match="--max-depth applies only to --format dot, svg"):
        export_model(rt.load(MODEL), "sql", max_depth=2)


def test_a_files_suffix_chooses_its_format(cli, tmp_path):
    model = rt.load(MODEL)
    assert cli("export", MODEL, "--format", "python").out == rt.to_python(model)
    assert cli("export", MODEL, "--format", "decision-table").out.startswith("rule,step,")
    for suffix, format in {"pmml": "pmml", "py": "python", "csv": "csv"}.items():
        assert cli("export", MODEL, "--out", f"model.{suffix}").code == 0
        assert (tmp_path / f"model.{suffix}").read_bytes() == export_model(model, format)


def test_another_process_writes_the_same_bytes():
    formats = ["pmml", "python", "decision-table"]
    program = (
        "import sys, ruletree; from ruletree.export.formats import export_model\n"
        "for format in sys.argv[2:]:\n"
        "    sys.stdout.buffer.write(export_model(ruletree.load(sys.argv[1]), format))"
    )
    written = subprocess.check_output([sys.executable, "-c", program, MODEL, *formats])
    assert written == b"".join(export_model(rt.load(MODEL), format) for format in formats)
