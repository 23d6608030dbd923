"""An outcome model that travels as a file."""
