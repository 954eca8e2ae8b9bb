"""Choosing a short list from candidate rules, by local search. Start at `learner.py`."""
