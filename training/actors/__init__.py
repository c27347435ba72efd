"""The actors, which play games while the learner trains: in threads, in processes or on Ray."""
