"""Runs the exports for deployment, without ruletree's own code, and compares them with `predict`.

Each runner gives, for each row, a dict of the prediction, the probabilities and the rule or total.
"""

import csv
import io
import json
import operator
import re
import warnings
from datetime import date

import numpy as np
import pandas as pd

import ruletree as rt
from ruletree.export.formats import export_model
from ruletree.model.core.predictor import predictor_of
from ruletree.model.sums.card import Card


def expected_answers(model, X):
    """A row that a tree blends is expected to get the default, as the exports warn."""
    model = predictor_of(model)
    classes = model.target.classes
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rt.RuletreeWarning)
        if isinstance(model, Card):
            deciders = [{"total": total} for total in model.total(X).tolist()]
            has_shares = [model.has_risks] * len(X)
            if getattr(model, "knockouts", ()):
                numbers = model.knockout_numbers(model.encode(X)).tolist()
                deciders = [own | {"knockout": n} for own, n in zip(deciders, numbers, strict=True)]
        else:
            rules = rt.to_rules(model)
            model = rules if model.blends else model
            indexes = rules.apply(X)
            deciders = [{"rule": (index + 1) % (len(rules) + 1)} for index in indexes.tolist()]
            has_shares = [bool(rules.with_default[i].evidence.probabilities) for i in indexes]
        predictions = model.predict(X).tolist()
        answers = [{"prediction": p} | d for p, d in zip(predictions, deciders, strict=True)]
        shares = model.predict_proba(X).tolist() if classes and any(has_shares) else None
    for row, answer in enumerate(answers if classes else []):
        known = dict(zip(classes, shares[row], strict=True)) if has_shares[row] else None
        answer["probabilities"] = known
    return answers


def python_function(model):
    module = {}
    exec(rt.to_python(model), module)
    return module["predict"]


def check_python(model, X):
    predict = python_function(model)
    answers = [predict(row, details=True) for row in X.to_dict("records")]
    expected = expected_answers(model, X)
    assert answers == expected
    assert [type(a["prediction"]) for a in answers] == [type(e["prediction"]) for e in expected]


# PMML.


def json_cell(value):
    if pd.isna(value):
        return None
    if isinstance(value, date):
        return value.isoformat()
    return value.item() if isinstance(value, np.generic) else value


def pmml_answer(outputs, model):
    def output(name):  # Ours give way to the user's names.
        return next((outputs[n] for n in (name + "_new", name) if n in outputs), None)

    answer = {"prediction": output("prediction")}
    if isinstance(model, Card):
        answer["total"] = output("total")
        if getattr(model, "knockouts", ()):
            answer["knockout"] = output("knockout")
    else:
        answer["rule"] = 0 if output("rule").startswith("default") else int(output("rule"))
    if model.target.classes:
        shares = {}
        for label in model.target.classes:
            text = label if isinstance(label, str) else json.dumps(label).removesuffix(".0")
            shares[label] = output(f"probability({text})")
        answer["probabilities"] = None if set(shares.values()) == {None} else shares
    return answer


def check_pmml(load, model, X):
    """`load` is the fixture `load_pmml`. JSON keeps every digit, which pypmml's frames do not."""
    rows = [{name: json_cell(cell) for name, cell in row.items()} for row in X.to_dict("records")]
    results = json.loads(load(rt.to_pmml(model)).predict(json.dumps(rows)))
    answers = [pmml_answer(outputs, predictor_of(model)) for outputs in results]
    expected = expected_answers(model, X)
    if isinstance(model, rt.RuleSet) and model.lacks_probabilities.any():
        expected = [answer | {"probabilities": None} for answer in expected]
    assert answers == expected


# The decision table, read as docs/exports.md describes it.

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def listed_categories(text):
    for item in re.findall(r'"(?:[^"\\]|\\.)*"|[^,\s]+', text.removeprefix("one of ")):
        if item in ("True", "False"):
            yield item == "True"
        else:
            yield json.loads(item) if re.match(r'["\d-]', item) else item


def cell_passes(cell, value):
    if cell in ("any", "never"):
        return cell == "any"
    if pd.isna(value):
        return cell.startswith("is missing") or cell.endswith(" or missing")
    if cell in ("is missing", "is not missing"):
        return cell == "is not missing"
    if found := re.fullmatch(r"is (missing or )?(not )?(.*)", cell, re.DOTALL):
        return (value in list(listed_categories(found[3]))) != bool(found[2])
    if isinstance(value, date):
        value, read = value.date(), date.fromisoformat
    else:
        read = float
    bounds = re.findall(r"([<>]=?) ([^ )]+)", cell)
    assert bounds
    return all(COMPARISONS[sign](value, read(threshold)) for sign, threshold in bounds)


def table_lines(model):
    text = export_model(model, "decision-table").decode()
    return list(csv.DictReader(io.StringIO(text, newline="")))


def deciding_line(lines, row):
    def cell(line, name):
        return line.get(name + "_new", line.get(name))

    def matches(line):
        named = ((line.get(name, line.get(f"'{name}")), value) for name, value in row.items())
        return all(cell_passes(text, value) for text, value in named if text is not None)

    if cell(lines[-1], "step") == "else":
        line = next(filter(matches, lines))
    else:
        adding = [line for line in lines if cell(line, "step") == "add points if"]
        total = sum(int(cell(line, "points")) for line in adding if matches(line))
        (line,) = [line for line in lines if cell(line, "total") == str(total)]
        out = (own for own in lines if cell(own, "step") == "knock out if" and matches(own))
        line = next((own | {"total": str(total)} for own in out), line)
    names = "prediction", "rule", "total", "probability", "risk", "stated_risk"
    return {name: cell(line, name) for name in names}


def check_decision_table(model, X):
    lines = table_lines(model)
    for row, expected in zip(X.to_dict("records"), expected_answers(model, X), strict=True):
        line = deciding_line(lines, row)
        prediction = expected["prediction"]
        assert line["prediction"] in (str(prediction), f"'{prediction}")
        if "rule" in expected:
            assert line["rule"] == str(expected["rule"] or "default")
            share, label = line["probability"], prediction
        else:
            assert line["total"] == str(expected["total"])
            share, label = line["risk"] or line["stated_risk"], predictor_of(model).pos_label
        shares = expected.get("probabilities")
        assert (float(share) if share else None) == (shares and shares[label])
