"""The glossary of statistical terms. A page defines each below the block that uses it."""

import re
from typing import NamedTuple


class Entry(NamedTuple):
    """A term of the glossary, with the regular expression that finds it in a text."""

    name: str
    pattern: str
    meaning: str
    is_once_a_page: bool = False
    """Whether a page explains the term only once, and not in each section."""

    def is_in(self, text: str) -> bool:
        return bool(re.search(rf"\b({self.pattern})(?!\w)", text, re.I))


GLOSSARY = [
    Entry("Training rows", "training rows?", "The rows that the model learnt from.", True),
    Entry("Held-out rows", "held-out", "Rows that were kept from the model, to test it.", True),
    Entry(
        "Cross-validation",
        "cross-validat(ed|ion)",
        "The rows are cut into parts, called folds. Each is tested on a model that did not see it.",
        True,
    ),
    Entry("95% interval", "95% intervals?", "Where the figure for all such rows may lie.", True),
    Entry("Adverse decision", "adverse", "The one that a person is owed reasons for.", True),
    Entry("Baseline", "baseline", "Giving every row the same answer, which any model should beat."),
    Entry("AUC", "AUC", "How well it ranks rows by their risk: 0.5 is chance, and 1 is perfect."),
    Entry(
        "Concordance",
        "concordance",
        "The share of pairs in which the earlier event got the higher risk. 0.5 is chance.",
    ),
    Entry("Censored", "censor(ed|ing)", "Last seen without the event, which may yet come.", True),
    Entry(
        "Kaplan–Meier",
        "Kaplan–Meier",
        "The share with or without the event, counting each row for as long as it was followed.",
        True,
    ),
    Entry("Gini", "Gini", "Twice the AUC, less 1: 0 is chance, and 1 is perfect."),
    Entry("KS", "KS", "The largest gap, at any cut-off, between the shares of two outcomes."),
    Entry("RMSE", "RMSE", "The typical size of an error, with large errors counting more."),
    Entry("R²", "R²", "The share of the outcome's variation that is accounted for. 1 is all."),
    Entry("Coverage", "coverage", "The share of all rows that a rule decides."),
    Entry("Precision", "precision", "Of the rows that get an answer, the share where it is right."),
    Entry("Recall", "recall", "Of the rows with an outcome, the share that the model finds."),
    Entry("F1", "F1", "One figure for precision and recall, which is high only if both are."),
    Entry("Sensitivity", "sensitivity", "Of the rows with the outcome, the share that is flagged."),
    Entry("Specificity", "specificity", "Of the rows without it, the share that is not flagged."),
    Entry("Prevalence", "prevalence", "How common the outcome is."),
    Entry("False negative", "false negatives?", "A row with the outcome that the model misses."),
    Entry("False positive", "false positives?", "A row without the outcome that the model flags."),
    Entry(
        "Ratio of favourable rates",
        "ratio of favourable rates",
        "A group's share of favourable decisions, divided by that of the best treated group. 1 is "
        "the same. By custom, under 0.8 needs a closer look.",
    ),
    Entry("Proxy", "proxy", "A column that gives away a person's group, and can act in its place."),
    Entry("Leak", "leak", "A column that gives the outcome away, as if recorded after it."),
    Entry("Skill", "skill", "How well one column alone predicts: 0 is chance, and 1 is certain."),
    Entry(
        "p",
        r"p [<=] \d[\d.]*|p-values?|exact test",
        "How often chance alone would give so large a difference. 0.01 is once in a hundred times.",
    ),
    Entry("Brier score", "Brier", "The mean squared error of the risks. 0 is perfect."),
    Entry(
        "Observed over expected",
        "observed (over|/) expected",
        "The rows with the outcome, over the number that the risks add up to. The ideal is 1.",
    ),
    Entry(
        "Calibration slope",
        "calibration slope",
        "Whether high and low risks are as far apart as the model says. The ideal is 1.",
    ),
    Entry(
        "Net benefit",
        "net benefit",
        "The cases found for each row, less the false alarms at what they cost. Higher is better.",
    ),
    Entry(
        "Shapley value",
        "Shapley",
        "A column's part in the difference between a row's score and that of other rows.",
    ),
    Entry("Log odds", "log[ -]odds", "A scale for risks on which 0 is 50%, and 2.2 is 90%."),
    Entry(
        "Population stability index",
        "population stability index",
        "How far a column's values have moved from one set of rows to another. 0 is not at all.",
    ),
    Entry("Fidelity", "fidelity", "How often an imitation gives the real model's answer."),
    Entry("Swap set", "swap sets?", "The rows that get one decision before, and another after."),
    Entry("Bandwidth", "bandwidths?", "How far away a past case may be, and still count."),
]
