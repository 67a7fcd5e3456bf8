"""Accept lists: known findings that are suppressed, each with a reason."""
