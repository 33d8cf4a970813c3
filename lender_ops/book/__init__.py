"""The loan book as it stood at the end of one business date, in arrays that every analysis shares."""
