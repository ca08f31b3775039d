"""Methods that learn from unlabelled records, by splitting the features into two views."""
