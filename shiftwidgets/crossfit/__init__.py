"""The cross-fit, multiply robust estimator, on arrays. `engine.CrossFit` is the way in."""
