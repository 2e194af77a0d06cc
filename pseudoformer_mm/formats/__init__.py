"""The files that users bring and get: annotations, features, detections. Importing this needs NumPy alone."""
