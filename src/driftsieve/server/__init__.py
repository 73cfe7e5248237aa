"""The HTTP face of a model folder: an API, the report and the review page. It needs the extra `serve`."""
