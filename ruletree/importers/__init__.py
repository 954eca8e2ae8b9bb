"""Other libraries' models: asking them, importing them exactly, and imitating them.

`adapter.py` asks any model for its answers, and `surrogate.py` learns rules from those. An exact
import runs from a library's reader (`sklearn_trees.py`, `xgboost_json.py`, `lightgbm_text.py`)
through `foreign.py` and `translating.py` to the check in `original.py`. `pipelines.py` undoes
scikit-learn's steps and wrappers for all of them.
"""
