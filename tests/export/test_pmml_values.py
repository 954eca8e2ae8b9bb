"""The values that a PMML document declares, and those that no export may name."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from coded import KINDS, coded_cases
from deployed import check_pmml
from ensembles import lgb

import ruletree as rt
from ruletree.export.formats import export_model

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_every_input_declares_nan_as_missing():
    X = pd.DataFrame({"number": [1.5, 2.5], "code": pd.Categorical([1, 2]), "text": ["a", "b"]})
    model = rt.parse_rules("IF number > 2 AND code is 1 AND text is a THEN yes\nOTHERWISE no", X)
    fields = ElementTree.fromstring(rt.to_pmml(model)).iterfind(".//{*}DataField")
    declared = {field.get("name"): [value.attrib for value in field] for field in fields}
    assert [declared[name] for name in X] == [[{"value": "NaN", "property": "missing"}]] * 3


@pytest.mark.xdist_group("pmml")
@pytest.mark.parametrize("kind", KINDS)
def test_codes_for_labels_and_for_missing_values(load_pmml, kind):
    for model, rows in coded_cases(kind):
        check_pmml(load_pmml, model, rows)


@pytest.mark.parametrize(
    "make", [rt.TreeClassifier, rt.RuleClassifier, rt.ScorecardClassifier, lgb]
)
def test_no_export_names_a_value_of_an_unused_column(make):
    X = pd.DataFrame({"salary": np.arange(120) // 12, "who": ["secret a", "secret b"] * 60})
    model = make().fit(X.astype({"who": "category"}), X["salary"] > 4)
    formats = ["pmml", "python", "decision-table", "csv", "text", "dot"]
    if make is lgb:
        model, formats = rt.import_model(model), []
    texts = [export_model(model, format).decode() for format in formats]
    texts += [rt.to_sql(model, dialect=name, table="t") for name in ("sqlite", "postgres", "spark")]
    for text in texts:
        assert "salary" in text
        assert "secret" not in text
