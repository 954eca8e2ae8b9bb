"""Layouts that are easily taken for others."""

import pytest

import ruletree as rt
from ruletree.model.core.predictor import predictor_of

pytestmark = pytest.mark.filterwarnings("error::ruletree.RuletreeWarning")

LOANS = "id,amount,y\nA,100,1\nB,200,0\nC,350,1\n"


@pytest.mark.parametrize(
    "end",
    [
        "Total,650,2\nSource: core system,,\n",
        "Mean,216.7,0.67\n",
        "Average,217,0.7\nSD,125.8,0.58\nMin,100,0\nMax,350,1\n",
    ],
)
def test_summaries_and_their_footnotes_are_left_out(read, end):
    with pytest.warns(rt.RuletreeWarning, match="of totals, from line 5"):
        assert read(LOANS + end)["amount"].tolist() == [100, 200, 350]


@pytest.mark.parametrize("end", ["Mean,250,0.67\n", "Grand Total,325,1\n"])
def test_a_summary_that_does_not_add_up_stays_with_a_warning(read, end):
    with pytest.warns(rt.RuletreeWarning, match="Line 5 says .* read as data"):
        assert len(read(LOANS + end)) == 4


@pytest.mark.parametrize("names", ["2023", "2023,2022", "2024-01-31,2024-02-29", "2019,2020,2021"])
@pytest.mark.parametrize("n_rows", [3, 50])
def test_periods_above_amounts_are_a_header(read, names, n_rows):
    n_columns = names.count(",") + 1
    body = "".join(f"C{row}" + f",{row + 0.5}" * n_columns + "\n" for row in range(n_rows))
    with pytest.warns(rt.RuletreeWarning, match="is read as the header"):
        assert list(read(f"firm,{names}\n{body}")) == ["firm", *names.split(",")]


@pytest.mark.parametrize(
    ("line", "first_row"),
    [
        ('1{}.0   8   307.0\t"chevrolet malibu"', [10, 8, 307, "chevrolet malibu"]),
        ("3{} 22,1 1", [30, 22.1, 1]),
        ("4{},F,1.3,negative|3733", [40, "F", 1.3, "negative|3733"]),
        ("x{};1,5", ["x0", 1.5]),
    ],
)
def test_without_a_header_the_separator_is_the_one_that_frees_the_numbers(read, line, first_row):
    text = "".join(f"{line.format(row)}\n" for row in range(5))
    assert read(text, header_line=0).iloc[0].tolist() == first_row


def test_names_with_spaces_do_not_silently_shift_the_header(read):
    with pytest.warns(rt.RuletreeWarning, match="one name too few"):
        read("name age y\nAnn Lee 34 1\nBob Ray 45 0\nCy Young 50 1\n")
    with pytest.raises(rt.RuletreeError, match="Spaces separate the cells"):
        read("a b y\n1 2 3\n4 5 6\n7 8\n1 1 1\n" + "2 3 4\n" * 30)


def test_values_below_a_detection_limit_are_no_header(read):
    table = read("crp,egfr,y\n<0.5,>90,a\n1.2,45,b\n3.4,60,a\n2.2,70,b\n", detection_limit="half")
    assert table["crp"].tolist() == [0.25, 1.2, 3.4, 2.2]


@pytest.mark.parametrize("units", ["лет,руб.,", "岁,元,"])
def test_units_in_other_scripts(read, units):
    with pytest.warns(rt.RuletreeWarning, match="units"):
        assert list(read(f"age,amount,y\n{units}\n34,100,1\n45,200,0\n")) == ["age", "amount", "y"]


def test_a_repeated_header_is_refused(read):
    with pytest.raises(rt.RuletreeError, match="Line 4 repeats the header"):
        read("sex,grade,y\nm,A,a\nf,B,b\nsex,grade,y\nm,B,a\n", header_line=1)


def test_a_comment_after_an_arff_row(tmp_path):
    text = "@relation r\n@attribute s string\n@attribute y {a,b}\n@data\n'5 % off',a\nx,b % note\n"
    (tmp_path / "t.arff").write_text(text)
    assert rt.read_table(tmp_path / "t.arff").to_numpy().tolist() == [["5 % off", "a"], ["x", "b"]]


def test_doubtful_missing_codes_are_not_passed_over(read, tmp_path):
    (tmp_path / "d.csv").write_text("column;missing codes\namount;99,9\n")
    with pytest.raises(rt.RuletreeError, match="one number or two"):
        read(LOANS, dictionary=tmp_path / "d.csv")
    (tmp_path / "d.csv").write_text("column;missing codes\namount;7-9\n")
    with pytest.raises(rt.RuletreeError, match="no range"):
        read(LOANS, dictionary=tmp_path / "d.csv")


@pytest.mark.filterwarnings("default::ruletree.RuletreeWarning")
def test_labels_serve_in_flags_and_in_any_case(cli, tmp_path):
    rows = "".join(f"{row},{row % 2 + 1},{row % 2}\n" for row in range(80))
    (tmp_path / "t.csv").write_text(f"age,sx,y\n{rows}")
    dictionary = "column,label,value labels\nsx,Sex,1=male; 2=female\ny,,0=alive; 1=died\n"
    (tmp_path / "d.csv").write_text(dictionary)
    flags = ["--target", "y", "--dictionary", "d.csv", "--pos-label", "died", "--out", "out"]
    fit = cli("fit", "t.csv", "--model", "tree", *flags)
    assert fit.code == 0
    assert predictor_of(rt.load("out/model.json")).target.pos_label == 1
    (tmp_path / "new.csv").write_text("age,sx\nNA,Female\n60,male\n")
    lines = cli("predict", "out/model.json", "new.csv").out.splitlines()
    assert [line.split(",")[2] for line in lines[1:]] == ["1", "0"]
    flags = ["--target", "y", "--adverse", "died", "--group", "sx", "--out", "audit"]
    assert cli("audit", "out/model.json", "t.csv", *flags).code == 0
    assert "Sex = female" in (tmp_path / "audit" / "audit.md").read_text("utf-8")
