"""Speed, memory and long simulations. `make bench` runs them all; `docs/figures.md` has the results."""
