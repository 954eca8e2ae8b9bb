"""Charts for pages, and plots with matplotlib."""
