"""From a file to examples: `formats/` parses it, and the other modules check and repair it."""
