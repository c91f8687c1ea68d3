"""Lines as plain text, LaTeX and Python."""
