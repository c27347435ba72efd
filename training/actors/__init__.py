"""The actors, which play games beside the learner: in threads, in processes or on Ray."""
