"""Learning a scorecard. `learner.py` gives the steps."""
