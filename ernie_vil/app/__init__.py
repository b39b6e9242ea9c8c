"""The Python API, the search index, pictures, reports, the web page and the demo."""
