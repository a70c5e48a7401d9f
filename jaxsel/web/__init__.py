"""The labelling page: a local server on a `Desk`, and plain JavaScript in static/."""
