"""Proxies: columns from which a group of a sensitive feature can be told."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ruletree._base.findings import saved_as
from ruletree.checks.audit_context import AuditContext
from ruletree.checks.base import Alert, GroupCheck
from ruletree.measures.drift import homogeneity_p_value
from ruletree.measures.groupings import Grouping
from ruletree.model.core.labels import ColumnLabels
from ruletree.pages.page import Block, Cell, TableBlock

LEVEL = 0.01
_MIN_STRENGTH = 0.25  # Cohen's h of 0.5, which by custom is a medium effect.
_MIN_ROWS = 5
_N_FOLDS = 10
_N_RANKED = 3


@dataclass(frozen=True, kw_only=True)
class Marker:
    """How well some values of one column mark one group. The values themselves are not kept."""

    group: str
    column: str
    in_group: float
    """The share of the group's rows that have those values."""
    in_others: float
    strength: float
    is_proxy: bool

    def cells(self, labels: ColumnLabels) -> list[Cell]:
        verdict = "could be chance" if self.strength >= _MIN_STRENGTH else "weak"
        shares = f"{self.in_group:.0%}", f"{self.in_others:.0%}"
        verdict = "a proxy" if self.is_proxy else verdict
        return [self.group, labels(self.column), verdict, f"{self.strength:.2f}", *shares]


@dataclass(frozen=True)
class FeatureProxies:
    """The columns that say most about the groups of one feature."""

    markers: tuple[Marker, ...]
    """Each group's proxies and its three strongest columns, the strongest first."""
    strengths: Mapping[str, float] = saved_as("stand_ins")
    """The strength of each proxy, for the group that it marks best."""

    def text(self, feature: str, labels: ColumnLabels) -> str:
        strongest = next(iter(self.strengths))
        marker = min(
            (own for own in self.markers if own.is_proxy and own.column == strongest),
            key=lambda own: own.in_others / own.in_group,
        )
        return (
            f"Proxy: {labels.quoted(feature)} can be told, at least partly, from "
            f"{labels.listed(self.strengths)}. By “{labels(strongest)}” alone one can pick out "
            f"{marker.in_group:.0%} of the group “{marker.group}”, along with "
            f"{marker.in_others:.0%} of the others."
        )


class Proxies(GroupCheck[FeatureProxies]):
    """The columns from which a group of each sensitive feature can be told."""

    name = "proxies"
    version = 3

    @classmethod
    def examine(cls, grouping: Grouping, context: AuditContext) -> FeatureProxies:
        rows = context.one_row_each(context.measured)
        codes = tuple(np.array(grouping.codes)[rows].tolist())
        return find_proxies(replace(grouping, codes=codes), context.binned_columns)

    def warnings(self, context: AuditContext) -> list[Alert]:
        found = self.by_feature(context)
        return [
            Alert("proxy", one.text(name, context.labels)) for name, one in found if one.strengths
        ]

    def blocks(self, context: AuditContext) -> list[Block]:
        labels = context.labels
        header = ["Group", "Column", "It is", "Strength", "In the group", "In the others"]
        blocks: list[Block] = []
        for name, proxies in self.by_feature(context):
            feature = labels(name)
            caption = (
                f"The columns that say most about each group of {feature}, and how many rows have "
                "their telling values. A strength of 0 is chance, and 1 is certain"
            )
            lines = [marker.cells(labels) for marker in proxies.markers]
            blocks.append(
                TableBlock(header, lines, caption, n_prose_columns=3)
                if lines
                else f"No single column says anything about the groups of “{feature}”."
            )
        return blocks


def find_proxies(grouping: Grouping, bins: Mapping[str, np.ndarray]) -> FeatureProxies:
    """Test each group against all other rows, in each column of `bins`."""
    codes = np.array(grouping.codes)
    sizes = np.bincount(codes)
    tested = np.flatnonzero(np.minimum(sizes, len(codes) - sizes) >= _MIN_ROWS)
    if len(sizes) == 2:  # What marks one of them marks the other.
        tested = tested[tested == sizes.argmin()]
    names = sorted(bins.keys() - {grouping.name})
    folds = np.random.RandomState(0).permutation(len(codes)) % _N_FOLDS
    by_group: dict[int, list[Marker]] = {group: [] for group in tested.tolist()}
    for name in names:
        shape = _N_FOLDS, len(sizes), int(bins[name].max()) + 1
        # Rows are dealt to the folds by their group and bin, so that their order does not matter.
        cells = folds * shape[1] * shape[2] + np.sort(codes * shape[2] + bins[name])
        counts = np.bincount(cells, minlength=int(np.prod(shape))).reshape(shape)
        everyone = counts.sum(axis=1)
        for group, markers in by_group.items():
            sides = np.array([counts[:, group], everyone - counts[:, group]])
            in_group, in_others = _held_out_shares(sides)
            strength = float(_strength(in_group, in_others))
            is_proxy = strength >= _MIN_STRENGTH and (
                homogeneity_p_value(sides.sum(axis=1)) < LEVEL / len(names) / len(tested)
            )
            marker = Marker(
                group=grouping.group_names[group],
                column=name,
                in_group=in_group,
                in_others=in_others,
                strength=round(strength, 9),
                is_proxy=is_proxy,
            )
            markers.append(marker)
    kept = [
        marker
        for markers in by_group.values()
        for rank, marker in enumerate(sorted(markers, key=lambda own: -own.strength))
        if marker.is_proxy or (rank < _N_RANKED and marker.strength > 0)
    ]
    strengths: dict[str, float] = {}
    for marker in sorted(kept, key=lambda own: -own.strength):
        if marker.is_proxy:
            strengths.setdefault(marker.column, marker.strength)
    return FeatureProxies(tuple(kept), strengths)


def _held_out_shares(counts: np.ndarray) -> list[float]:
    """Cross-validate the shares of a group and of the others in the bins that best tell them apart.

    `counts` is by side, fold and bin. Each fold is counted in the bins that the other folds pick.
    """
    learnt = counts.sum(axis=1, keepdims=True) - counts
    sizes = np.maximum(learnt.sum(axis=2, keepdims=True), 1)
    # Each bin gets one more row at the overall rate, so that a few rows do not lead by luck.
    rates = (learnt[0] + sizes[0] / sizes.sum(axis=0)) / (learnt.sum(axis=0) + 1)
    order = np.argsort(-rates, axis=1, kind="stable")[None]
    shares = np.take_along_axis(learnt, order, axis=2).cumsum(axis=2) / sizes
    n_picked = _strength(shares[0], shares[1]).argmax(axis=1)
    held_out = np.take_along_axis(counts, order, axis=2).cumsum(axis=2)
    picked = held_out[:, np.arange(_N_FOLDS), n_picked].sum(axis=1)
    return (picked / counts.sum(axis=(1, 2))).tolist()


def _strength(share: np.ndarray | float, other: np.ndarray | float) -> np.ndarray:
    """Return the sine of half of Cohen's h. Unlike a difference, it rates 26% against 2% high."""
    return np.sqrt(share * (1 - other)) - np.sqrt(other * (1 - share))
