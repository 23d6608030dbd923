"""Small trees, and the conditions that name subgroups."""
