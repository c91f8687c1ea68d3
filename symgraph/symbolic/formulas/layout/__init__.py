"""From a tree to lines: definitions, recurrences and indices."""
