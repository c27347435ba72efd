"""Where examples come from, their targets, and the buffer that holds them."""
