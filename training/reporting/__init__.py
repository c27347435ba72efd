"""All that listens to the loop: curves, metrics, the progress bar and the summary."""
