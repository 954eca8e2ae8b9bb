"""Explain one point of a smoothed curve: how much is borrowed for how long."""

from pathlib import Path

import ruletree as rt

loans = rt.read_table(Path(__file__).parent / "data/loans.csv")
model = rt.KernelRegressor(degree=1).fit(loans[["months"]], loans["amount"])
print(model.model_, end="\n\n")

(point,) = model.explain({"months": 60})
print(point)
print(f"\nWeights times targets: {point.weights @ point.targets:.1f}")

out = Path("out")
out.mkdir(exist_ok=True)
rt.plot_fit(model, query=60).figure.savefig(out / "curve.png")
rt.plot_error(model).figure.savefig(out / "curve-bandwidth.png")
