"""Knock-out rules, which decide first. A list or a card is learnt on the rows that they leave."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property

import numpy as np

from ruletree._base.errors import RuletreeError
from ruletree._base.intervals import Estimate
from ruletree._base.wording import label_text
from ruletree.data.training import LabelledRows
from ruletree.learn.coverage import Coverage
from ruletree.learn.rules.finishing import counted_rule_set
from ruletree.model.core.rule import Rule
from ruletree.model.rules.rule_set import RuleSet
from ruletree.model.sums.scorecard import Scorecard
from ruletree.outcomes.classes.probabilities import decimal_places

_LEAST_SHARE = 1e-9


@dataclass(frozen=True, eq=False)
class Knockouts:
    """Some rules, perhaps none, with all the training rows."""

    rules: Sequence[Rule]
    training: LabelledRows

    @cached_property
    def _decisions(self) -> np.ndarray:
        """The code of the class that the first matching rule gives each row, or else -1."""
        training, codes = self.training, np.full(len(self.training), -1)
        for rule in reversed(self.rules):
            codes[rule.matches(training.rows, training.schema)] = training.target.code(
                rule.prediction
            )
        return codes

    @cached_property
    def rest(self) -> LabelledRows:
        """The rows that no rule takes."""
        if not self.rules:
            return self.training
        rest = self.training.take(np.flatnonzero(self._decisions < 0))
        if not len(rest):
            raise RuletreeError("The knock-outs take every row, so none is left to learn from.")
        if np.ptp(rest.y) == 0:
            only = label_text(rest.target.classes[rest.y[0]])
            raise RuletreeError(f"Every row that the knock-outs leave is {only}: nothing to learn.")
        return rest

    def check_directions(self, signs: Mapping[str, int], positive: int) -> None:
        """Refuse a rule that would break `monotonic_cst`."""
        for number, rule in enumerate(self.rules, 1):
            side = 1 if self.training.target.code(rule.prediction) == positive else -1
            for condition in rule.conditions:
                is_free = condition.column not in signs or "missing" in condition.operator
                if not is_free and side * condition.direction != signs[condition.column]:
                    raise RuletreeError(
                        f"Knock-out {number} goes against monotonic_cst in {condition.column!r}."
                    )

    # The aims are for the whole model, and so become other ones for the rows that are left.

    def _shares(self, weights: np.ndarray, positive: int) -> tuple[float, float]:
        """Return the share of these weights that the rules flag, and the share that they leave."""
        shares = weights / weights.sum()
        return shares @ (self._decisions == positive), shares @ (self._decisions < 0)

    def _of_events(self, positive: int) -> tuple[float, float]:
        return self._shares(self.training.weights * (self.training.y == positive), positive)

    def _in_population(self, positive: int, prevalence: float | None) -> np.ndarray:
        weights, is_event = self.training.weights, self.training.y == positive
        if prevalence is None:
            return weights
        rate = np.average(is_event, weights=weights)
        return weights * np.where(is_event, prevalence / rate, (1 - prevalence) / (1 - rate))

    def rest_sensitivity(self, share: float, positive: int) -> float:
        found, left = self._of_events(positive)
        return float(np.clip((share - found) / max(left, _LEAST_SHARE), _LEAST_SHARE, 1))

    def whole_sensitivity(self, of_rest: Estimate, positive: int) -> Estimate:
        found, left = self._of_events(positive)
        return Estimate(*(float(found + left * own) for own in astuple(of_rest)))

    def rest_cap(
        self, share: float | None, positive: int, prevalence: float | None = None
    ) -> float | None:
        if share is None or not self.rules:
            return share
        flagged, left = self._shares(self._in_population(positive, prevalence), positive)
        if flagged > share:
            raise RuletreeError(
                f"The knock-outs alone flag {flagged:.1%}, which is over max_flagged."
            )
        return float(np.clip((share - flagged) / left, _LEAST_SHARE, 1))

    def rest_prevalence(self, prevalence: float | None, positive: int) -> float | None:
        if prevalence is None or not self.rules:
            return prevalence
        weights = self._in_population(positive, prevalence) * (self._decisions < 0)
        return float(np.average(self.training.y == positive, weights=weights))

    # Putting them in front.

    def _counted(self) -> tuple[Rule, ...]:
        default = Rule((), self.training.target.classes[0])
        plain = [Rule(rule.conditions, rule.prediction) for rule in self.rules]
        return counted_rule_set(Coverage(self.training), plain, default, was_searched=False).rules

    def before_list(self, learnt: RuleSet) -> RuleSet:
        """Return a list that starts with the knock-outs."""
        if not self.rules:
            return learnt
        # Copies of the evidence, which are no longer tied to a place in the list.
        *rules, default = (
            replace(own, evidence=replace(own.evidence)) for own in learnt.with_default
        )
        return RuleSet((*self._counted(), *rules), default, learnt.schema, learnt.target)

    def before_card(self, card: Scorecard, prevalence: float | None) -> Scorecard:
        """Return the card with the knock-outs, whose risks are corrected to any `prevalence`."""
        if not self.rules:
            return card
        rules, event = list(self._counted()), card.event_code
        factors = self._in_population(event, prevalence) / self.training.weights
        factors = np.array([factors[self.training.y == code][0] for code in (0, 1)])
        for at, rule in enumerate(rules if prevalence else ()):
            shares = factors * rule.evidence.probabilities
            first = shares[0] / shares.sum()
            first = round(first, int(decimal_places(np.array(min(first, 1 - first)))))
            evidence = replace(rule.evidence, probabilities=(first, round(1 - first, 12)))
            rules[at] = replace(rule, evidence=evidence)
        counts = card.counts and replace(card.counts)  # A copy is not tied to the card as it was.
        return replace(card, knockouts=tuple(rules), prevalence=prevalence, counts=counts)
