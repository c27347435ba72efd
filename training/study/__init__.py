"""Work over many runs or outside one: sweeps, comparison and labelling."""
