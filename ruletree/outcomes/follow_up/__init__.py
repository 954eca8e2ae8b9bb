"""Follow-up times with censoring, whose models predict the risk of an event by a horizon."""
