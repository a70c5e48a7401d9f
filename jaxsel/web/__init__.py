"""The labelling page: a local server on a `WorkQueue`, and plain JavaScript in static/."""
