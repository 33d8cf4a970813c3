"""The console: pages rendered on the server, for people who are signed in."""
