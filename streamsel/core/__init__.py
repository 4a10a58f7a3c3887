"""The streaming selector: label graph, column coding, the loop and its rules."""
