"""Rules about words, from a sparse bag of words. The messages are synthetic."""

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

import ruletree as rt

WORDS = [
    "account",
    "arrived",
    "broken",
    "card",
    "charged",
    "delivery",
    "help",
    "invoice",
    "late",
    "order",
    "parcel",
    "password",
    "please",
    "refund",
    "thanks",
    "twice",
]

random = np.random.default_rng(0)
bags = [set(random.choice(WORDS, 6)) for _ in range(2000)]
messages = [" ".join(sorted(bag)) for bag in bags]
is_billing = np.array(
    [{"charged", "twice"} <= bag or ("refund" in bag and "broken" not in bag) for bag in bags]
)
team = np.where(is_billing ^ (random.random(len(bags)) < 0.03), "billing", "support")

counter = CountVectorizer().fit(messages[:1500])
X, words = counter.transform(messages), counter.get_feature_names_out()
model = rt.RuleClassifier().fit(X[:1500], team[:1500], feature_names=words)
print(model.rules_, end="\n\n")
print(model.explain(counter.transform(["I was charged twice for one order"]))[0], end="\n\n")
print(rt.evaluate(model.rules_, X[1500:], team[1500:]))
