"""`Lender`, and the work that joins packages."""
