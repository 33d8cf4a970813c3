"""What a user tells `shadow fit`: the causal graph as far as they know it, and the dials."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from pydantic import Field

from lender_ops.documents import Document
from lender_ops.errors import Refused
from lender_ops.names import name_key
from lender_ops.shadow.scenario import Dials, Shock


class Recipe(Document):
    graph: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """Each column's direct causes."""
    dials: Dials = Dials()
    shock: Shock | None = None

    def parents(self, default_order: Sequence[str]) -> dict[str, list[str]]:
        """Causes first. A column that the graph gives no causes for may depend on every column before it."""
        names = {name_key(name): name for name in default_order}
        for name in (*self.graph, *(cause for causes in self.graph.values() for cause in causes)):
            if name_key(name) not in names:
                raise Refused(f"The graph names {name}, and the book's columns are {', '.join(default_order)}.")
        given = {names[name_key(name)]: [names[name_key(c)] for c in causes] for name, causes in self.graph.items()}
        try:
            TopologicalSorter(given).prepare()
        except CycleError as error:
            raise Refused(f"The graph has a loop: {' → '.join(error.args[1])}.") from error
        found: dict[str, list[str]] = {}
        while len(found) < len(default_order):
            name = next(n for n in default_order if n not in found and all(c in found for c in given.get(n, ())))
            found[name] = given.get(name, list(found))
        return found
