"""Play in the browser. The server keeps no games: each request carries its position."""
