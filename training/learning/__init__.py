"""The learner, its loss and its optimiser."""
