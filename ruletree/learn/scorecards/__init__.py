"""Learning a scorecard. `learner` gives the steps."""
