"""What the book can and cannot say about risk in each score band."""
