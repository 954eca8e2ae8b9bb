"""Findings put into words, and rendered as HTML and Markdown."""
