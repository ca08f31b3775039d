"""Classification by a sliding window of models, one set for each chunk of labels."""
