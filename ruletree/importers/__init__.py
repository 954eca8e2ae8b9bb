"""Models from other libraries: asking them, importing them and imitating them."""
