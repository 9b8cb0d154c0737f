"""The `lingbot-map` command."""
