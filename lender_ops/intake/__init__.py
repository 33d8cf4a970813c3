"""Users' files and queries in, validated facts out."""
