"""Pages in HTML, Markdown and text: their blocks and templates, and the views of models."""
