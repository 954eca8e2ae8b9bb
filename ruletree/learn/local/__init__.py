"""Predictions from the training rows near a query: neighbours and kernels.

A *query* is a row to predict. A *case* is a training row that the model keeps, and its *count* is
its sample weight: a case with a count of 3 stands for three rows.
"""
