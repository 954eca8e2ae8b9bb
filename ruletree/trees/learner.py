"""From training rows to a finished tree: grow, prune, place the thresholds."""

from ruletree.data.training import Training
from ruletree.model.tree import Tree
from ruletree.trees.draft import finished
from ruletree.trees.grower import Grower
from ruletree.trees.pessimistic import prune_pessimistic
from ruletree.trees.presort import presort
from ruletree.trees.settings import Growth
from ruletree.trees.thresholds import place_thresholds


def learn_tree(
    training: Training,
    growth: Growth,
    pruning: str | None,
    confidence: float,
    threshold: str,
    n_threads: int,
) -> Tree:
    grower, rows = Grower(training, growth), presort(training, n_threads)
    draft = grower.grow(rows, n_threads=n_threads)
    if pruning is not None:
        draft = prune_pessimistic(draft, rows.members, grower.cells, confidence)
    place_thresholds(draft, rows.members, grower.cells, threshold)
    return finished(draft, training)
