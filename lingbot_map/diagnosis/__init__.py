"""What `check` and `calibrate` find out about a recording."""
