"""Pages in HTML, Markdown and text: their blocks, templates and charts."""
