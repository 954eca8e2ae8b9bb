"""Opening the model files, pickles and audits of earlier releases."""
