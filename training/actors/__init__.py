"""Running jobs beside the learner: in threads, in processes or on Ray."""
