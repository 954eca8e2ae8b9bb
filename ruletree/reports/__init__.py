"""What `report`, `validate` and `compare` give, and the page that any list of checks makes."""
