"""Learning and simplifying rule lists. `learners` picks the method for an estimator."""
