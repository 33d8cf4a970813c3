"""The feature catalog, the challenger model and its reasons."""
