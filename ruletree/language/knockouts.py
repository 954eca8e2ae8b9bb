"""Reading the text of an estimator's `knockouts`: rules as in a list, without a default."""

from ruletree._base.errors import RuletreeError, warn
from ruletree.columns.schema import Schema
from ruletree.language.statements import StatementReader
from ruletree.language.vocabulary import Vocabulary
from ruletree.model.core.rule import Rule
from ruletree.outcomes.outcome import Outcome


def parse_knockouts(text: str | None, schema: Schema, target: Outcome) -> list[Rule]:
    """Read rules such as "IF bankruptcies > 0 THEN bad". One with OR becomes several."""
    if text is None:
        return []
    try:
        reader = StatementReader(text, Vocabulary(schema, is_fixed=True), None, target.classes, ())
        parsed = reader.read(is_whole=False)
        if parsed.is_card or parsed.default is not None or not (parsed.rules or parsed.knockouts):
            raise RuletreeError('Give only rules such as "IF age < 18 THEN bad", and no OTHERWISE.')
        rules = [
            Rule(
                tuple(own.suited_to(schema) for own in conditions), target.read_prediction(to.value)
            )
            for conditions, to, _ in (*parsed.knockouts, *parsed.rules)
        ]
    except RuletreeError as error:
        raise RuletreeError(f"knockouts: {error}") from None
    for doubt in dict.fromkeys(parsed.doubts):
        warn(doubt)
    return rules
