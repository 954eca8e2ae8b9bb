"""The learners: from labelled rows to a model."""
