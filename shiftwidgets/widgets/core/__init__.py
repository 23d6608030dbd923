"""What a view is made of, and its link to the browser."""
