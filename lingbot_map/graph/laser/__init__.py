"""What the graph does differently for a 2D laser: its keyframes, and how it tells a place."""
