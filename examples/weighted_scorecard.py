"""From a weighted file to a scaled card with knock-outs, its audit, an alternative and the SQL."""

from pathlib import Path

import ruletree as rt

out = Path("out/weighted")
out.mkdir(parents=True, exist_ok=True)

# This table over-samples bad loans. The weights are synthetic: they make a tenth of the book bad.
loans = rt.read_table(Path(__file__).parent / "data/loans.csv")
loans["weight"] = loans["class"].map({"good": 0.9 / 0.7, "bad": 0.1 / 0.3})
loans.to_csv(out / "sample.csv", index=False)

X = rt.read_table(out / "sample.csv", ignore=["foreign worker"])
y, weights, age = X.pop("class"), X.pop("weight"), X.pop("age")
groups = (age <= 25).map({True: "up to 25", False: "over 25"}).rename("age")
card = rt.ScorecardClassifier(
    cuts={"months": [12, 24]},
    include=["savings"],
    knockouts="IF amount > 12000 THEN bad",
    scaling=(600, 50, 20),
    max_flagged=0.2,
)

card.fit(X[:700], y[:700], sample_weight=weights[:700])
print(card.scorecard_, rt.evaluate(card, X[700:], y[700:], sample_weight=weights[700:]), sep="\n\n")

held_out = {"sensitive_features": groups[700:], "sample_weight": weights[700:]}
rt.audit(card, X[700:], y[700:], adverse="bad", train=X[:700], **held_out).save(out / "audit")

search = rt.alternatives(
    card, X, y, sensitive_features=groups, adverse="bad", sample_weight=weights
)
print(search)
search.save(out / "alternatives")
(out / "score.sql").write_text(rt.to_sql(search.best, table="applicants"), "utf-8")
