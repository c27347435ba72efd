"""From a config to an agent: generate games, keep them, learn, evaluate, save."""
