"""What any program needs: errors, limits, files, parsing and compilation. It knows no game."""
