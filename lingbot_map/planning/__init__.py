"""Routes on a finished map, as nav2 would allow them."""
