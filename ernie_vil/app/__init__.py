"""What people do with a trained model: the Python API, search, reports and the web page."""
