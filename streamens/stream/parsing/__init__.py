"""What cells mean: text, numbers, times and classes, however they were typed or spelt."""
