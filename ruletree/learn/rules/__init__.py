"""Learning, testing and simplifying rules. `learners.py` picks the method for an estimator."""
