"""Measuring strength: matches, ratings, and mistakes on solved positions."""
