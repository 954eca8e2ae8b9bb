"""From the loan table to a tree, its rules, shorter rules and logic, one step at a time."""

from pathlib import Path

from sklearn.model_selection import train_test_split

import ruletree as rt

loans = rt.read_table(Path(__file__).parent / "data/loans.csv")
X, y = loans.drop(columns="class"), loans["class"]
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

print("1. Why the first split was chosen\n")
tree = rt.TreeClassifier(max_depth=3, min_samples_leaf=10).fit(X_train, y_train)
print(tree.tree_.candidate_splits().round(3).to_string(), end="\n\n")
print("2. The pruned tree\n", tree.tree_, sep="\n", end="\n\n")

rules = rt.to_rules(tree)
short = rt.simplify(rules, X_train, y_train)
print(
    f"3. Its {len(rules)} rules have {rules.n_conditions} conditions. Simplified:\n",
    short,
    sep="\n",
    end="\n\n",
)
print("4. The tests behind that\n")
print(
    rt.to_frame(short, tests=True)[["rule", "condition", "test", "p_value", "kept"]].to_string(),
    end="\n\n",
)
print("5. As logic\n", rt.to_sympy(short), sep="\n", end="\n\n")
print("6. One applicant\n", short.explain(X_test)[0], sep="\n", end="\n\n")
print("7. On held-out rows\n", rt.evaluate(short, X_test, y_test, pos_label="bad"), sep="\n")

out = Path("out")
out.mkdir(exist_ok=True)
rt.draw(tree, out / "loan-tree.svg", highlight=X_test.iloc[0])
pruned = rt.TreeClassifier(pruning="cost_complexity").fit(X_train, y_train)
rt.plot_error(pruned).figure.savefig(out / "loan-pruning.png")
