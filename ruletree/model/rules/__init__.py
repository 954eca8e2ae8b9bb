"""Rule lists, whose first match decides."""
