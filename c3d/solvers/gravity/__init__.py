"""The solver for first-line games under gravity, such as Connect Four, on bitboards."""
