"""The shadow world: a simulated lender in which every counterfactual is known."""
