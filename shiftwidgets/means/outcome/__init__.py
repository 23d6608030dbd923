"""An outcome model, whose mean over a target needs no source row."""
