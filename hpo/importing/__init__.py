"""Making a study of results that were found elsewhere."""
