"""From a raw sweep to a clean, deskewed one and its samples."""
