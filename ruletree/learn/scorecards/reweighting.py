"""Re-weighting a card's columns, so that the mean scores of some groups of rows move together.

The fit pays for the gap between the groups' mean scores, as well as for its errors. It chooses from
the same conditions as the plain fit, each of which keeps its sign. So no line is there to favour a
group: one that sets the groups apart only earns fewer points, or gives its place to another.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ruletree.columns.hashing import row_hashes
from ruletree.columns.rows import Rows
from ruletree.data.training import LabelledRows
from ruletree.learn.additive.binning import BinnedRows
from ruletree.learn.additive.families import BINOMIAL
from ruletree.learn.knockouts import Knockouts
from ruletree.learn.scorecards.fitting import MIN_SLOPE, finished_card
from ruletree.learn.scorecards.learner import CardSettings, ScoredRules, points_along
from ruletree.model.sums.scorecard import Scorecard


def reweighted_points(
    card: Scorecard,
    training: LabelledRows,
    settings: CardSettings,
    groups: np.ndarray,
    strengths: Sequence[float],
) -> Iterator[ScoredRules]:
    """Yield points that rise with the risk, for each strength of the wish for equal means.

    `card` is the plain fit of `training` with these settings. `groups` has flags for each group.
    """
    is_left = card.knockout_numbers(training.rows) == 0
    rest, groups = training.take(np.flatnonzero(is_left)), groups[:, is_left]
    is_event = (rest.y == settings.positive).astype(float)
    table = BinnedRows.of(rest, is_event, BINOMIAL, settings.min_support)

    def plain_scores(rows: Rows) -> np.ndarray:
        return (card.slope or 0) * (card.totals(rows) - card.base_points)

    # A group is pulled by how far its mean is from the others'. Two groups get +1 and -1.
    shares = (groups * rest.weights)[groups.any(axis=1)]
    shares /= shares.sum(axis=1, keepdims=True)
    means = shares @ plain_scores(rest.rows)
    sides = (means - means.mean()) / max(np.abs(means - means.mean()).sum() / 2, 1e-12)
    by_row = pd.Series(sides @ shares).groupby(row_hashes(rest.rows, is_event)).sum()
    pull = by_row[row_hashes(table.rows, table.y)].to_numpy()  # The table merges equal rows.

    scores, ones = plain_scores(table.rows), np.ones((len(table.y), 1))
    scores = scores + BINOMIAL.regression(ones, table.y, table.weights, 0, scores)[0]
    risks = BINOMIAL.mean(scores)
    spread = np.sqrt(np.cov(scores, aweights=table.weights * np.sqrt(risks * (1 - risks)), ddof=0))
    pulls = [own * spread * (table.weights @ (risks * (1 - risks))) * pull for own in strengths]
    for scored in points_along(table, training.schema, settings, pulls):
        if settings.given:  # The pull has shrunk those lines' log odds, and the risks must hold.
            features = np.column_stack([ones, scored.totals_of(table.rows, training.schema)])
            slope = BINOMIAL.regression(features, risks, table.weights, 1e-6)[1]
            scored = scored._replace(slope=max(slope, MIN_SLOPE))
        yield scored.on_scale(settings.scale)


def with_points(
    card: Scorecard, scored: ScoredRules, training: LabelledRows, settings: CardSettings
) -> Scorecard:
    """Return the card with other points, counted on its training rows. Its cut-off is arbitrary."""
    training = replace(training, schema=card.schema, target=card.target)
    knockouts = Knockouts(card.knockouts, training)
    settings = replace(
        settings, prevalence=knockouts.rest_prevalence(card.prevalence, card.event_code)
    )
    return knockouts.before_card(
        finished_card(knockouts.rest, settings, scored, 0), card.prevalence
    )
